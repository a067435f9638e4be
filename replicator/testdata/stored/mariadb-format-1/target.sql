/*M!999999\- enable the sandbox mode */ 

CREATE DATABASE /*!32312 IF NOT EXISTS*/ `truelag` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */;

USE `truelag`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `checkpoint` (
  `pipeline` varbinary(255) NOT NULL,
  `format` int(11) NOT NULL,
  `lineage` varchar(32) NOT NULL COMMENT 'tells this row from an earlier one of the same name',
  `owner` bigint(20) unsigned NOT NULL COMMENT 'rises at each takeover',
  `commits` bigint(20) unsigned NOT NULL COMMENT 'rises at each move',
  `flavor` varchar(16) NOT NULL,
  `gtids` mediumtext DEFAULT NULL COMMENT 'NULL for a source without GTIDs; in format 2, add those in truelag.settled',
  `server` varchar(64) NOT NULL COMMENT 'whose binlog it is, without GTIDs',
  `file` varbinary(512) NOT NULL,
  `file_offset` bigint(20) unsigned NOT NULL,
  `intent` mediumblob DEFAULT NULL COMMENT 'DDL that may have run',
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `checkpoint` VALUES
(0x6D6172696164622D666F726D61742D31,1,'HG3OZDKVOTTADBZAVPLHVXUUNY',1,5,'mariadb','0-424242-4','server_id 424242',0x62696E6C6F672E303030303031,994,NULL);
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `prepared` (
  `pipeline` varbinary(255) NOT NULL,
  `xid` varbinary(300) NOT NULL,
  `chunk` int(11) NOT NULL,
  `events` mediumblob NOT NULL COMMENT 'a binlog file with the rows of a prepared XA transaction',
  PRIMARY KEY (`pipeline`,`xid`,`chunk`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `probe` (
  `id` int(11) NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `settled` (
  `pipeline` varbinary(255) NOT NULL,
  `gtids` mediumtext NOT NULL COMMENT 'the older part of a checkpoint of format 2',
  PRIMARY KEY (`pipeline`)
) ENGINE=InnoDB DEFAULT CHARSET=ascii COLLATE=ascii_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;

CREATE DATABASE /*!32312 IF NOT EXISTS*/ `old` /*!40100 DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci */;

USE `old`;
/*!40101 SET @saved_cs_client     = @@character_set_client */;
/*!40101 SET character_set_client = utf8mb4 */;
CREATE TABLE `t` (
  `n` int(11) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
/*!40101 SET character_set_client = @saved_cs_client */;
INSERT INTO `t` VALUES
(1),
(2);
