-- The least that monitoring needs on MariaDB 10.5.9 and later. Run it on the origin, and then:
--   ALTER USER 'truelag'@'%' IDENTIFIED BY 'a password of your own' ACCOUNT UNLOCK;
CREATE USER 'truelag'@'%' ACCOUNT LOCK;
GRANT SLAVE MONITOR, BINLOG MONITOR ON *.* TO 'truelag'@'%';

-- To tell a lock wait from a big transaction or a DDL. Lag is right without it.
GRANT PROCESS ON *.* TO 'truelag'@'%';

-- Optional: to tell the lag of a replica that fell behind before truelag started.
-- It lets the account read the whole binlog, which holds every changed row and statement.
-- GRANT REPLICATION SLAVE ON *.* TO 'truelag'@'%';
