CREATE USER 'truelag'@'%' IDENTIFIED BY 'change-me';
GRANT REPLICATION_APPLIER, SESSION_VARIABLES_ADMIN, PROCESS ON *.* TO 'truelag'@'%';
GRANT ALL ON shop.* TO 'truelag'@'%';
GRANT ALL ON truelag.* TO 'truelag'@'%';
