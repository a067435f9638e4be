-- The least that monitoring needs on MySQL 8.0 and later. Run it on the origin, and then:
--   ALTER USER 'truelag'@'%' IDENTIFIED BY 'a password of your own' ACCOUNT UNLOCK;
CREATE USER 'truelag'@'%' ACCOUNT LOCK;
GRANT REPLICATION CLIENT ON *.* TO 'truelag'@'%';

-- To tell a lock wait from a big transaction or a DDL, and name who blocks. Lag is right without these.
GRANT PROCESS ON *.* TO 'truelag'@'%';
GRANT SELECT ON performance_schema.threads TO 'truelag'@'%';
GRANT SELECT ON performance_schema.replication_applier_status_by_worker TO 'truelag'@'%';
GRANT SELECT ON performance_schema.replication_connection_status TO 'truelag'@'%';
GRANT SELECT ON performance_schema.data_lock_waits TO 'truelag'@'%';
GRANT SELECT ON performance_schema.metadata_locks TO 'truelag'@'%';

-- Optional: to tell the lag of a replica that fell behind before truelag started.
-- It lets the account read the whole binlog, which holds every changed row and statement.
-- GRANT REPLICATION SLAVE ON *.* TO 'truelag'@'%';
