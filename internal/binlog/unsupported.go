package binlog

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/truelag/truelag/internal/position"
)

// ErrNoOffsets says that a server's binlog can only be read by GTID.
var ErrNoOffsets = errors.New("the server keeps its binlog in InnoDB (binlog_storage_engine=innodb), where it has no offsets and is read only by GTID")

// CheckOffsets returns ErrNoOffsets for a place in the kind of binlog that MariaDB has had since 12.3.
func CheckOffsets(place position.File) error {
	if strings.HasSuffix(place.Name, ".ibb") {
		return fmt.Errorf("%w; give a GTID position where one is accepted, or start the server without binlog_storage_engine", ErrNoOffsets)
	}
	return nil
}

// unknownPlugin matches the two ways in which go-mysql says that it lacks an authentication plugin.
var unknownPlugin = regexp.MustCompile(`auth plugin (?:name )?'(\w+)'`)

// loginError explains an account that can run queries but cannot read the binlog, because that takes another client library.
func loginError(err error, user string) error {
	if err == nil {
		return nil
	}
	if plugin := unknownPlugin.FindStringSubmatch(err.Error()); plugin != nil {
		return fmt.Errorf("truelag cannot read the binlog as %q, who logs in with the %s plugin;"+
			" use an account with mysql_native_password, caching_sha2_password or ed25519", user, plugin[1])
	}
	return serverError(err)
}
