-- Yesterday's requests, for `ampgate inspect` and `ampgate replay`. No query text is selected.
--
-- Only StartTime is required. Delete any column that your release lacks, and `inspect` will say
-- what that rules out.
-- Add WDDelayTime if your release has it, to tell workload throttles from system throttles.
-- If PDCR has moved the rows, read PDCRINFO.DBQLogTbl_Hst and add
-- `AND LogDate >= CURRENT_DATE - 1`.
LOCKING ROW FOR ACCESS
SELECT
  CAST(CAST(QueryID AS BIGINT) AS VARCHAR(20)) AS QueryID, -- A spreadsheet would round a number.
  SessionID,
  UserName,
  AcctString,
  ProfileName,
  AppID,
  ClientID,
  ClientAddr,
  LSN,
  StatementType,
  StartTime,
  FirstStepTime,
  FirstRespTime,
  DelayTime,
  LockDelay,
  WDID,
  WDName,
  FinalWDID,
  TDWMRuleID,
  TDWMEstTotalTime,
  EstProcTime,
  TDWMEstLastRows,
  TDWMEstMaxRows,
  TDWMAllAmpFlag,
  AMPCPUTime,
  MaxAMPCPUTime,
  NumOfActiveAMPs,
  NumSteps,
  ReqPhysIOKB,
  SpoolUsage,
  TacticalCPUException,
  TacticalIOException,
  ExceptionValue,
  ThrottleBypassed,
  WarningOnly,
  AbortFlag,
  ErrorCode,
  QueryBand
FROM DBC.DBQLogTbl
WHERE CAST(StartTime AS DATE) = CURRENT_DATE - 1;
