"""DuckDB's query for the figures that `ampgate inspect --json` gives. Prints them, and its own time, as JSON."""

import json
import sys
import time

import duckdb

# Giving the types spares DuckDB its sniffing, and it converts only the columns that the query names.
TYPES: dict[str, str] = {
    "WDName": "VARCHAR",
    "StartTime": "TIMESTAMP",
    "FirstStepTime": "TIMESTAMP",
    "FirstRespTime": "TIMESTAMP",
    "DelayTime": "DOUBLE",
    "AMPCPUTime": "DOUBLE",
    "ErrorCode": "INTEGER",
}

QUERY = """
WITH log AS MATERIALIZED (
  SELECT WDName, StartTime, FirstStepTime, FirstRespTime, DelayTime, AMPCPUTime, ErrorCode
  FROM read_csv($path, header = true, auto_detect = false, columns = $columns)
), events AS (
  SELECT WDName, FirstStepTime AS moment, 1 AS change FROM log
  UNION ALL SELECT WDName, FirstRespTime, -1 FROM log
), peaks AS (
  SELECT WDName, max(running) AS peak FROM (
    SELECT WDName, sum(change) OVER (PARTITION BY WDName ORDER BY moment, change ROWS UNBOUNDED PRECEDING) AS running
    FROM events
  ) GROUP BY WDName
  UNION ALL SELECT NULL, max(running) FROM (
    SELECT sum(change) OVER (ORDER BY moment, change ROWS UNBOUNDED PRECEDING) AS running FROM events
  )
), figures AS (
  SELECT WDName, count(*), count(DelayTime), sum(AMPCPUTime), coalesce(sum(DelayTime), 0),
    quantile_disc((epoch_us(FirstRespTime) - epoch_us(StartTime)) / 1e6, [0.5, 0.95, 0.99, 1]) FILTER (ErrorCode = 0)
  FROM log GROUP BY ROLLUP (WDName)
)
SELECT figures.*, peak FROM figures JOIN peaks ON figures.WDName IS NOT DISTINCT FROM peaks.WDName
"""


def main(path: str) -> None:
    started = time.perf_counter()
    with open(path, encoding="utf-8") as log:
        names = [name.strip('"') for name in log.readline().strip().split(",")]
    columns = {name: TYPES.get(name, "VARCHAR") for name in names}
    connection = duckdb.connect(config={"preserve_insertion_order": False})
    connection.execute("SET enable_progress_bar = false")
    rows = connection.execute(QUERY, {"path": path, "columns": columns}).fetchall()
    figures = {name or "": [*sums, *responses, peak] for name, *sums, responses, peak in rows}
    print(json.dumps({"figures": figures, "seconds": time.perf_counter() - started}))


if __name__ == "__main__":
    main(sys.argv[1])
