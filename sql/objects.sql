-- The objects that yesterday's requests named. This export is optional, and serves rules that test
-- targets. DBQL has these rows only if it logs WITH OBJECTS.
LOCKING ROW FOR ACCESS
SELECT
  CAST(CAST(QueryID AS BIGINT) AS VARCHAR(20)) AS QueryID,
  ObjectDatabaseName,
  ObjectTableName,
  ObjectType
FROM DBC.DBQLObjTbl
WHERE ObjectType NOT IN ('Col', 'Idx')
  AND QueryID IN
    (SELECT QueryID FROM DBC.DBQLogTbl WHERE CAST(StartTime AS DATE) = CURRENT_DATE - 1);
