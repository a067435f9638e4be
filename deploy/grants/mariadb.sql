-- The least that monitoring needs on MariaDB 10.5.9 and later. Run it on the origin, with a password of your own.
CREATE USER 'truelag'@'%' IDENTIFIED BY 'change-me';
GRANT SLAVE MONITOR, BINLOG MONITOR ON *.* TO 'truelag'@'%';

-- To tell a lock wait from a big transaction or a DDL. Lag is right without it.
GRANT PROCESS ON *.* TO 'truelag'@'%';
