-- The least that monitoring needs on MySQL 5.7. Run it on the origin, with a password of your own.
CREATE USER 'truelag'@'%' IDENTIFIED BY 'change-me';
GRANT REPLICATION CLIENT ON *.* TO 'truelag'@'%';

-- To tell a lock wait from a big transaction or a DDL. Lag is right without it.
GRANT PROCESS ON *.* TO 'truelag'@'%';
