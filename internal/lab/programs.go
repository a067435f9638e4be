package lab

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// Cache returns the directory where scripts/setup.sh unpacks programs, and where initialised data directories are kept.
func Cache() string {
	dir := os.Getenv("TRUELAG_CACHE")
	if dir != "" {
		return dir
	}
	dir, _ = os.UserCacheDir()
	return filepath.Join(dir, "truelag")
}

func debianRoot() string { return filepath.Join(Cache(), "debian") }

func matches(patterns ...string) []string {
	var all []string
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern)
		all = append(all, found...)
	}
	return all
}

// DebianFile finds a Debian package's file, given as a glob from the root: in the cache, or else on the system.
func DebianFile(t T, pattern string) string {
	t.Helper()
	found := matches(filepath.Join(debianRoot(), pattern), filepath.Join("/", pattern))
	if len(found) == 0 {
		t.Fatalf("%s is missing: run `make setup`", pattern)
	}
	return found[0]
}

// Lookup finds a tool in the cache or on PATH.
func Lookup(name string) (path string, ok bool) {
	found := matches(
		filepath.Join(Cache(), "conda/tools/bin", name),
		filepath.Join(debianRoot(), "usr/bin", name),
		filepath.Join(debianRoot(), "usr/sbin", name),
	)
	if len(found) > 0 {
		return found[0], true
	}
	return onPath(name)
}

func onPath(name string) (string, bool) {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		path, err := exec.LookPath(candidate)
		if err == nil {
			return path, true
		}
	}
	return "", false
}

// Program is Lookup for a tool that must be there.
func Program(t T, name string) string {
	t.Helper()
	path, ok := Lookup(name)
	if !ok {
		t.Fatalf("%s is missing: run `make setup`", name)
	}
	return path
}

// Command prepares a tool, given by name or by path, so that it finds its libraries and dies with this process.
func Command(t T, program string, args ...string) *exec.Cmd {
	t.Helper()
	if !filepath.IsAbs(program) {
		program = Program(t, program)
	}
	cmd := exec.Command(program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	cmd.Env = os.Environ()
	if filepath.Base(program) == "truelag" {
		cmd.Env = append(cmd.Env, "STATE_DIRECTORY="+TempDir(t)) // It must not keep its state in the real home directory.
	}
	root := debianRoot()
	if strings.HasPrefix(program, root) {
		list := func(patterns ...string) string { return strings.Join(matches(patterns...), ":") }
		cmd.Env = append(cmd.Env,
			"LD_LIBRARY_PATH="+list(root+"/usr/lib/*-linux-gnu", root+"/lib/*-linux-gnu", root+"/usr/lib/*-linux-gnu/systemd"),
			"PERL5LIB="+list(root+"/usr/lib/*/perl5/*", root+"/usr/share/perl5"),
			"MARIADB_PLUGIN_DIR="+cmp.Or(list(root+"/usr/lib/*/libmariadb3/plugin"), list("/usr/lib/*/libmariadb3/plugin")),
			"LUA_PATH="+root+"/usr/share/sysbench/?.lua;;",
		)
	}
	return cmd
}

// Output runs cmd to its end and returns all that it printed. It must succeed.
func Output(t T, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", filepath.Base(cmd.Path), err, out)
	}
	return string(out)
}
