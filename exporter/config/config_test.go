package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/truelag/truelag/exporter/monitor"
	"github.com/truelag/truelag/heartbeat"
	"github.com/truelag/truelag/internal/reading"
	"github.com/truelag/truelag/internal/server"
	"github.com/truelag/truelag/internal/throttle"
)

const clean = `topologies:
  - name: shop
    user: truelag
    password_file: secret
    interval: 1s
    servers:
      - {name: db1, address: "db1:3306"}
      - {name: db2, address: "[2001:db8::2]:3306", user: other, password: 0123}
    heartbeat: {table: percona.heartbeat, write: true}
    throttle: {max_lag: 2s, mode: selects, ignore: [db2]}
`

var cleanOptions = []monitor.Options{{
	Name: "shop", Interval: time.Second,
	Servers: []server.Options{
		{Name: "db1", Address: "db1:3306", User: "truelag", Password: " s3cret#"},
		{Name: "db2", Address: "[2001:db8::2]:3306", User: "other", Password: "0123"},
	},
	Heartbeat: reading.Some(heartbeat.Options{Schema: "percona", Table: "heartbeat", Write: true, Interval: time.Second}),
	Throttle:  throttle.Options{MaxLag: 2 * time.Second, SelectsOnly: true, Ignore: []string{"db2"}},
}}

// loadWith loads a config from a directory that also has these files, as pairs of name and text.
func loadWith(t *testing.T, config string, files ...string) ([]monitor.Options, error) {
	dir := t.TempDir()
	files = append([]string{"truelag.yaml", config, "secret", " s3cret#"}, files...)
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	return Load(filepath.Join(dir, "truelag.yaml"))
}

func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(edit("\n", "\r\n"))
	require.NoError(t, err)
	for name, files := range map[string][]string{
		"clean":                       {clean},
		"BOM and CRLF":                {"\ufeff" + edit("\n", "\r\n")},
		"CR alone":                    {edit("\n", "\r"), "secret", " s3cret#\r"},
		"an anchor":                   {edit("user: truelag", "user: &u truelag", "name: db1,", "name: db1, user: *u,")},
		"UTF-16":                      {utf16},
		"stray blanks":                {edit("\n", " \t\n", "name: shop", "name:\t' shop '", `"db1:3306"`, `" db1:3306 "`)},
		"document markers":            {"---\n" + clean + "---\n"},
		"a space before the unit":     {edit("1s", "1 s", "2s", "2000 MS")},
		"letter case in values":       {edit("true}", "Yes}", "selects", "SELECTS")},
		"no port":                     {edit("db1:3306", "db1", "]:3306", "]")},
		"IPv6 without brackets":       {edit("[2001:db8::2]:3306", "2001:db8::2")},
		"a quoted table":              {edit("percona.heartbeat", "'`percona`.`heartbeat`'")},
		"a newline after a secret":    {clean, "secret", " s3cret#\n"},
		"blank lines around a secret": {clean, "secret", "\n s3cret#\n \n"},
		"a secret from Notepad":       {clean, "secret", "\ufeff s3cret#\r\n"},
	} {
		options, err := loadWith(t, files[0], files[1:]...)
		require.NoError(t, err, name)
		assert.Equal(t, cleanOptions, options, name)
	}
}

func TestAFaultNamesItsLineAndCause(t *testing.T) {
	for config, want := range map[string]string{
		"":                                 "it is empty",
		"topologies: []":                   "line 1: topologies: there is none",
		"topologies: {name: x}":            "line 1: expected a list",
		edit("interval", "intervall"):      `line 5: unknown key "intervall"`,
		edit("interval", "Interval"):       `line 5: unknown key "Interval" (keys are in lower case)`,
		edit("    interval", "\tinterval"): "line 5 is indented with a tab",
		edit("user: truelag", "user:\u00a0truelag"):            "line 3 has a no-break space",
		"```yaml\n" + clean + "```\n":                          "line 1 is a Markdown code fence",
		edit("1s", "1"):                                        `line 5: topologies[0].interval: "1" is not a number with a unit`,
		edit("1s", "1ms"):                                      "line 5: topologies[0].interval: 1ms is not between 10ms and 1m0s",
		edit("true}", "maybe}"):                                "line 9: expected true or false",
		edit("name: db2", "name: db1"):                         `line 8: topologies[0].servers[1].name: "db1" is used twice`,
		edit("[2001:db8::2]", "db1"):                           "line 8: topologies[0].servers[1].address: db1:3306 is listed twice",
		edit("db1:3306", "db1:99999"):                          "line 7: topologies[0].servers[0].address: the port",
		edit("db1:3306", "mysql://db1"):                        "is not HOST:PORT",
		edit("db1:3306", "u:planted@tcp(db1)/"):                "give HOST:PORT alone",
		edit("[2001:db8::2]", "2001:db8::2"):                   "may or may not end in a port",
		edit("password: 0123", "password:planted"):             "line 8: put a space after the key's colon",
		edit("password: 0123", "tls: planted"):                 "line 8: expected keys with values",
		edit("0123", "!planted"):                               "line 8",
		edit("0123", "!planted x"):                             "line 8: a value starts with !",
		edit("0123", "!!int planted"):                          "line 8: a value starts with !",
		edit("0123", "half,planted"):                           "line 8: a key has no value",
		edit("password: 0123", "password planted"):             "line 8: expected KEY: VALUE",
		edit("password: 0123", "password=planted"):             "line 8: expected KEY: VALUE",
		edit("other, password: ", "other password:planted"):    "runs on into a password",
		edit("password_file: secret", "password: #planted"):    "line 4: a key has no value",
		edit("password_file: secret", "password: &planted"):    "line 4: a key has no value",
		edit("password_file: secret", "password: {planted}"):   "line 4: a key has no value",
		edit("interval: 1s", "tls:"):                           "line 5: a key has no value",
		edit("db1:3306", "db1:planted"):                        "the port is not a number",
		edit("db1:3306", "mysql://db1?password=planted"):       "give HOST:PORT alone",
		edit("db1:3306", "unix:///s?password=planted"):         "give HOST:PORT alone",
		edit("", "\x00"):                                       "save it as UTF-8",
		edit("0123", "*planted"):                               "put it in quotes",
		edit("0123", "x, password_env: Y"):                     "line 8: topologies[0].servers[1]: set only one of",
		edit("password_file: secret", "password_env: NOT_SET"): "line 4: topologies[0].password_env: the environment has no variable",
		edit("file: secret", "file: /dev/null"):                "/dev/null is empty",
		edit("file: secret", "file: missing"):                  "line 4: topologies[0].password_file: open ",
		edit("file: secret", "file: truelag.yaml"):             "has several lines",
		edit("    user: truelag\n", ""):                        "line 6: topologies[0].servers[0]: it has no user",
		edit("user: other", "tls: {mode: on}"):                 `line 8: topologies[0].servers[1].tls: mode "on" is not`,
		edit("user: other", "tls: {ca_file: secret}"):          "holds no PEM certificate",
		edit("name: shop", `name: "a\x1b[2Jb"`):                "line 2: topologies[0].name: \"a\\x1b[2Jb\" must be printable",
		edit("percona.heartbeat", "heartbeat"):                 `line 9: topologies[0].heartbeat.table: "heartbeat" is not SCHEMA.TABLE`,
		edit("[db2]", "[db3]"):                                 `line 10: topologies[0].throttle.ignore[0]: no server of this topology is called "db3"`,
		edit("selects", "reads"):                               `line 10: topologies[0].throttle.mode: "reads" is not all or selects`,
		edit("2s", "1s"):                                       "the gate would flap",
		clean + "    user: again\n":                            `line 11: mapping key "user" already defined at line 3`,
		clean + "---\n" + clean:                                "line 11: a second YAML document",
		clean + strings.Repeat("#", maxFileBytes):              "larger than the limit of 4 MiB",
		edit("    servers:\n", "    servers:\n"+strings.Repeat("      - {}\n", monitor.MaxServers)): "more than 2000 servers",
	} {
		_, err := loadWith(t, config)
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "planted")
		}
	}
}

func TestOptionFiles(t *testing.T) {
	const config = "topologies: [{name: shop, my_cnf: my.cnf, servers: [{name: db1}]}]"
	for name, c := range map[string]struct {
		files []string
		want  server.Options
	}{
		"host and port": {
			[]string{"my.cnf", "\ufeff; note\r\n[Client]\r\n user = u # why\r\nhost=db1\r\nport=3307\r\nsocket=/unused\r\n[mysqld]\r\nuser=mysql\r\n"},
			server.Options{User: "u", Address: "db1:3307"},
		},
		"CR alone": {[]string{"my.cnf", "[client]\ruser=u\rhost=db1\r"}, server.Options{User: "u", Address: "db1:3306"}},
		"a socket, and TLS": {
			[]string{"my.cnf", "[client]\nuser=u\nhost=localhost\nsocket=/run/mysqld.sock\nloose_ssl_mode=REQUIRED"},
			server.Options{User: "u", Address: "unix:///run/mysqld.sock", TLS: server.TLS{Mode: server.TLSRequired}},
		},
		"includes, of which the last wins": {
			[]string{
				"my.cnf", "[client]\nuser=first\nhost=db1\n!include a.cnf\n!includedir d\nskip-ssl",
				"a.cnf", "[client]\npassword=p\n[other]", "d/1.cnf", "[truelag]\nuser=u", "d/2.bak", "[client]\nuser=no",
			},
			server.Options{User: "u", Password: "p", Address: "db1:3306", TLS: server.TLS{Mode: server.TLSDisabled}},
		},
	} {
		options, err := loadWith(t, config, c.files...)
		require.NoError(t, err, name)
		c.want.Name = "db1"
		assert.Equal(t, c.want, options[0].Servers[0], name)
	}
	for text, want := range map[string]string{
		"password=planted":                  "line 1 comes before any group",
		"[client]\nuser=u password=planted": "runs on into a password",
		"[client]\nssl-capath=/etc/ssl":     "does not read ssl-capath",
		"[mysql]\npassword=planted":         "has no option under [client]",
		"[client":                           "line 1 is not a group's name",
		"!include my.cnf":                   "more than 10 files deep",
		"\n!include nothing":                "nothing, which is missing",
		"\n!includedir nothing":             "line 2: open ",
		"!include":                          "needs a path",
		"[client]\npassword: planted":       "line 2: expected NAME=VALUE",
		"[client]\npassword planted":        "line 2: expected NAME=VALUE",
		"[client]\nssl-c=a.pem":             "could mean ssl-ca or ssl-capath or ssl-cert",
		"[client]\nssl-mode=yes\nuser=u":    `mode "yes" is not`,
	} {
		_, err := loadWith(t, config, "my.cnf", text)
		if assert.ErrorContains(t, err, want) {
			assert.NotContains(t, err.Error(), "planted")
		}
	}
}

func TestFlagsFallBackOnTheUsersOptionFile(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	for text, want := range map[string]server.Secret{"[client]\npassword=p": "p", "[mysql]\npager=less": ""} {
		require.NoError(t, os.WriteFile(filepath.Join(home, ".my.cnf"), []byte(text), 0o600))
		o, err := Flags{Servers: []string{"db1"}, User: "u"}.Topology()
		require.NoError(t, err)
		assert.Equal(t, []server.Options{{Name: "db1:3306", Address: "db1:3306", User: "u", Password: want}}, o.Servers)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add(clean)
	f.Add("a: &a [*a]\n---\n")
	f.Fuzz(func(t *testing.T, text string) {
		options, err := loader{syntaxOnly: true}.parse(text)
		require.NotEqual(t, err == nil, len(options) == 0)
	})
}

func FuzzOptionValue(f *testing.F) {
	f.Add(`a# ; $ @"'\`)
	f.Fuzz(func(t *testing.T, password string) {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(password)
		options := clientOptions{}
		require.NoError(t, options.parse("[client]\npassword = \""+quoted+"\" # note", "my.cnf", 0))
		require.Equal(t, password, options["password"])
	})
}
