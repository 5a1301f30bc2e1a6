-- The steps of yesterday's requests. This export is optional, and lets a replay run the real steps.
-- DBQL has these rows only if it logs WITH STEPINFO.
LOCKING ROW FOR ACCESS
SELECT
  CAST(CAST(QueryID AS BIGINT) AS VARCHAR(20)) AS QueryID,
  StepLev1Num,
  StepLev2Num,
  StepName,
  StepStartTime,
  StepStopTime,
  CPUTime,
  MaxAmpCPUTime,
  NumOfActiveAMPs,
  PhysIOKB,
  SpoolUsage
FROM DBC.DBQLStepTbl
WHERE QueryID IN
  (SELECT QueryID FROM DBC.DBQLogTbl WHERE CAST(StartTime AS DATE) = CURRENT_DATE - 1);
