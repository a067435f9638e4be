package lab

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"
)

// Version is a server that the lab can start.
type Version string

// These are the versions.
const (
	MySQL57 Version = "mysql-5.7"
	MySQL80 Version = "mysql-8.0"
	MySQL84 Version = "mysql-8.4"
	MySQL9  Version = "mysql-9"
	MariaDB Version = "mariadb"
)

// AllVersions lists every Version.
var AllVersions = []Version{MySQL57, MySQL80, MySQL84, MySQL9, MariaDB}

// Versions returns the given versions in an ordinary run, and all of them in a full one.
func Versions(usual ...Version) []Version {
	if Full() {
		return AllVersions
	}
	return usual
}

// installation is one mysqld or mariadbd on disk.
type installation struct {
	version Version
	daemon  string
}

func (i installation) base() string { return filepath.Dir(filepath.Dir(i.daemon)) }

func (v Version) install(t T) installation {
	t.Helper()
	if v == MariaDB {
		return installation{v, Program(t, "mariadbd")}
	}
	daemon := filepath.Join(Cache(), "conda", string(v), "bin/mysqld")
	_, err := os.Stat(daemon)
	if err == nil {
		return installation{v, daemon}
	}
	i, ok := systemServer(t)
	if ok && i.version == v {
		return i
	}
	t.Fatalf("%s is missing: run `make setup`", v)
	return installation{}
}

func systemServer(t T) (installation, bool) {
	t.Helper()
	if daemon, ok := onPath("mariadbd"); ok {
		return installation{MariaDB, daemon}, true
	}
	daemon, ok := onPath("mysqld")
	if !ok {
		return installation{}, false
	}
	banner := Output(t, Command(t, daemon, "--no-defaults", "--version"))
	for _, v := range []Version{MySQL57, MySQL80, MySQL84} {
		if strings.Contains(banner, "Ver "+strings.TrimPrefix(string(v), "mysql-")+".") {
			return installation{v, daemon}, true
		}
	}
	return installation{MySQL9, daemon}, true
}

// AnyVersion picks the server on PATH, else MySQL 8.4 if it was fetched, else MariaDB.
func AnyVersion(t T) Version {
	t.Helper()
	if i, ok := systemServer(t); ok {
		return i.version
	}
	if len(matches(filepath.Join(Cache(), "conda", string(MySQL84)))) > 0 {
		return MySQL84
	}
	return MariaDB
}

// Tool returns the path of this version's mysql, mysqldump or mysqlbinlog.
func (v Version) Tool(t T, name string) string {
	t.Helper()
	if v == MariaDB {
		return Program(t, strings.TrimSuffix("mariadb-"+strings.TrimPrefix(name, "mysql"), "-"))
	}
	return filepath.Join(v.install(t).base(), "bin", name)
}

// storageFlags must be the same when a data directory is made and when it is used. They keep it small.
func (i installation) storageFlags() []string {
	flags := []string{"--no-defaults", "--basedir=" + i.base()}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	if i.version == MySQL57 || i.version == MariaDB {
		return append(flags, "--innodb-log-file-size=16M")
	}
	return append(flags, "--innodb-redo-log-capacity=32M")
}

// template returns an initialised data directory, making it the first time. Copying one is much faster.
func (i installation) template(t T) string {
	t.Helper()
	stat, err := os.Stat(i.daemon)
	Must(t, err)
	key := sha256.Sum256(fmt.Append(nil, i.daemon, stat.Size(), i.storageFlags()))
	dir := filepath.Join(Cache(), "templates", fmt.Sprintf("%s-%x", i.version, key[:4]))
	Must(t, os.MkdirAll(filepath.Dir(dir), 0o755))
	lock := flock.New(dir + ".lock")
	Must(t, lock.Lock())
	defer lock.Close()
	_, err = os.Stat(dir)
	if err == nil {
		return dir
	}

	partial := dir + ".partial"
	Must(t, os.RemoveAll(partial))
	flags := append(i.storageFlags(), "--datadir="+partial)
	if i.version == MariaDB {
		Output(t, Command(t, "mariadb-install-db", append(flags, "--auth-root-authentication-method=normal", "--skip-test-db", "--force")...))
	} else {
		Output(t, Command(t, i.daemon, append(flags, "--initialize-insecure")...))
	}
	// Each server makes its own UUID and starts its own binlog.
	for _, name := range matches(partial+"/auto.cnf", partial+"/binlog.*") {
		Must(t, os.Remove(name))
	}
	Must(t, os.Rename(partial, dir))
	return dir
}

// runFlags make a server that logs rows with GTIDs, starts fast and shares two cores with its siblings.
// Its commits survive kill -9, though not a power cut.
func (i installation) runFlags() []string {
	common := slices.Concat(i.storageFlags(), []string{
		"--bind-address=127.0.0.1", "--report-host=127.0.0.1", "--log-bin=binlog", "--relay-log=relay", "--binlog-format=ROW",
		"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=2", "--innodb-buffer-pool-size=128M",
		"--innodb-use-native-aio=OFF", "--max-allowed-packet=64M", "--max-connections=1000", "--secure-file-priv=",
	})
	switch i.version {
	case MariaDB:
		return append(common, "--log-slave-updates", "--character-set-server=utf8mb4")
	case MySQL57:
		return append(common, "--log-slave-updates", "--gtid-mode=ON", "--enforce-gtid-consistency=ON",
			"--master-info-repository=TABLE", "--relay-log-info-repository=TABLE",
			"--plugin-dir="+filepath.Join(i.base(), "lib/plugin"), "--lc-messages-dir="+filepath.Join(i.base(), "share/mysql"))
	}
	return append(common, "--gtid-mode=ON", "--enforce-gtid-consistency=ON", "--loose-mysqlx=OFF", "--innodb-log-writer-threads=OFF")
}
