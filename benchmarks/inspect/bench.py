"""Times `ampgate inspect` beside DuckDB, whole process against whole process, and fails if their answers differ."""

import argparse
import json
import math
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import duckdb

# A day on 1,008 AMPs with the columns of sql/requests.sql: 2,000 users in 12 workloads, in no order, as exports come.
DAY = """
CREATE MACRO draw(i, stream) AS (hash(i * 16 + stream) % 1000000 + 0.5) / 1e6;
CREATE TABLE day AS
WITH drawn AS (
  SELECT i, floor(2000 * draw(i, 0) ** 2)::INT AS who, draw(i, 1) < 0.3 AS wide, draw(i, 2) < 0.01 AS failed,
    TIMESTAMP '2024-01-31' + to_microseconds((hash(i * 16 + 3) % 86400000000)::BIGINT) AS start,
    CASE WHEN draw(i, 4) < 0.1 THEN -20 * ln(draw(i, 5)) END AS delay,
    0.01 - (CASE WHEN wide THEN 15 ELSE 0.1 END) * ln(draw(i, 6)) AS run,
    run * (CASE WHEN wide THEN 20 ELSE 0.3 END) * draw(i, 7) AS cpu,
    start + to_microseconds((1e6 * (coalesce(delay, 0) + 0.01))::BIGINT) AS first
  FROM range({rows}) numbers(i)
)
SELECT 307190000000000000 + i * 7 AS QueryID, 1000 + who * 10 + i % 10 AS SessionID, 'USER_' || who AS UserName,
  '$M00ACCT' || who % 40 AS AcctString, 'PROFILE_' || who % 20 AS ProfileName,
  ['BTEQ', 'TABLEAU', 'JDBC17.20'][1 + who % 3] AS AppID, 'client' || who AS ClientID,
  '10.1.' || who // 250 || '.' || who % 250 AS ClientAddr, NULL AS LSN,
  ['Select', 'Select', 'Insert', 'Update'][1 + i % 4] AS StatementType,
  start AS StartTime, first AS FirstStepTime, first + to_microseconds((1e6 * run)::BIGINT) AS FirstRespTime,
  floor(delay)::INT AS DelayTime, NULL AS LockDelay, who % 12 AS WDID, 'WD-' || chr(65 + who % 12) AS WDName,
  who % 12 AS FinalWDID, NULL AS TDWMRuleID, (run * 3000)::BIGINT AS TDWMEstTotalTime, round(run * 3, 3) AS EstProcTime,
  (1e4 * draw(i, 8))::INT AS TDWMEstLastRows, (1e7 * draw(i, 8))::INT AS TDWMEstMaxRows,
  CASE WHEN wide THEN 'T' END AS TDWMAllAmpFlag, round(cpu, 3) AS AMPCPUTime,
  round(cpu / (CASE WHEN wide THEN 800 ELSE 1 END), 3) AS MaxAMPCPUTime,
  CASE WHEN wide THEN 1008 ELSE 1 END AS NumOfActiveAMPs, CASE WHEN wide THEN 5 ELSE 1 END AS NumSteps,
  round(cpu * 5000, 1) AS ReqPhysIOKB, (cpu * 1e6)::BIGINT AS SpoolUsage, NULL AS TacticalCPUException,
  NULL AS TacticalIOException, NULL AS ExceptionValue, NULL AS ThrottleBypassed, NULL AS WarningOnly, NULL AS AbortFlag,
  CASE WHEN failed THEN 2646 ELSE 0 END AS ErrorCode, '=S> app=sales;job=' || who % 200 || ';' AS QueryBand
FROM drawn
"""

FEW = "QueryID, SessionID, UserName, WDName, StartTime, FirstStepTime, FirstRespTime, DelayTime, AMPCPUTime, ErrorCode"
# 900 users in 5,000 sessions, whose bands name one of 300 end users and one of 100 reports. With no
# LSN, load jobs have to be found from the applications and the bands.
BANDS = """
SELECT QueryID, 1000 + hash(QueryID, 1) % 5000 AS SessionID,
  'USER_' || hash(QueryID, 1) % 5000 % 900 AS UserName, AppID, StatementType, StartTime,
  FirstStepTime, FirstRespTime, DelayTime, WDName, AMPCPUTime, MaxAMPCPUTime, NumOfActiveAMPs,
  ErrorCode, '=S> app=sales;proxyuser=u' || hash(QueryID, 2) % 300
    || ';report=r' || hash(QueryID, 3) % 100 || ';' AS QueryBand
FROM day
"""
LOGS: dict[str, str] = {
    "narrow": f"COPY (SELECT {FEW} FROM day) TO '{{}}'",
    "full": "COPY day TO '{}'",
    "quoted": "COPY day TO '{}' (FORCE_QUOTE *)",
    "bands": f"COPY ({BANDS}) TO '{{}}'",
}


def timed(command: list[str]) -> tuple[float, dict[str, Any]]:
    started = time.perf_counter()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return time.perf_counter() - started, json.loads(printed)


def figures(group: dict[str, Any]) -> list[float]:
    sums = [group[key] for key in ("requests", "delayed", "cpu_seconds", "delay_seconds")]
    return [*sums, *(group["response"][key] for key in ("p50", "p95", "p99", "max")), group["peak_concurrency"]]


def check(inspection: dict[str, Any], theirs: dict[str, list[float]]) -> None:
    ours = {"": figures(inspection)} | {group["name"]: figures(group) for group in inspection["workloads"]}
    for name in ours | theirs:
        if not all(math.isclose(a, b, rel_tol=1e-9) for a, b in zip(ours[name], theirs[name], strict=True)):
            sys.exit(f"the answers differ for {name or 'all requests'}: {ours[name]} and {theirs[name]}")


def race(ampgate: str, log: Path, runs: int) -> list[float]:
    """The median seconds of ampgate, of DuckDB's process, and of its query alone."""
    times = []
    for _ in range(runs):
        ours, inspection = timed([ampgate, "inspect", "--json", str(log)])
        theirs, answer = timed([sys.executable, str(Path(__file__).with_name("peer.py")), str(log)])
        check(inspection, answer["figures"])
        times.append((ours, theirs, answer["seconds"]))
    return [statistics.median(column) for column in zip(*times)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ampgate", required=True, help="the program to time")
    parser.add_argument("--log", choices=LOGS, action="append", help="the logs to time (default: all)")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--runs", type=int, default=5, help="how often to run each side; the median counts")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, f"{name}.csv") for name in args.log or LOGS]
        with duckdb.connect() as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute(DAY.format(rows=args.rows))
            for log in logs:
                connection.execute(LOGS[log.stem].format(str(log).replace("'", "''")))
        print(f"{'log':8}{'MB':>6}{'ampgate':>10}{'DuckDB':>10}{'its query':>11}{'ratio':>7}")
        ratios = []
        for log in logs:
            ours, theirs, query = race(args.ampgate, log, args.runs)
            ratios.append(theirs / ours)
            print(f"{log.stem:8}{log.stat().st_size / 1e6:6.0f}{ours:9.2f}s{theirs:9.2f}s{query:10.2f}s{ratios[-1]:7.1f}")
    print(f"worst ratio: {min(ratios):.1f}")


if __name__ == "__main__":
    main()
