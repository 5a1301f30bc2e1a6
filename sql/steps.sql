-- Optional: the steps of yesterday's requests, for their real shapes. Logged under WITH STEPINFO.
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
WHERE QueryID IN (SELECT QueryID FROM DBC.DBQLogTbl WHERE CAST(StartTime AS DATE) = CURRENT_DATE - 1);
