-- Replication starts with the server, once the image has finished setting it up.
CHANGE REPLICATION SOURCE TO SOURCE_HOST = 'source', SOURCE_PORT = 3306, SOURCE_USER = 'replica', SOURCE_PASSWORD = 'change-me',
  SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1, SOURCE_CONNECT_RETRY = 2;
