package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
	"github.com/truelag/truelag/internal/status"
)

// makeDist runs `make dist`. Cross-compiling takes minutes, so an ordinary run packs the binary that it has.
func makeDist(t *testing.T) (dist string) {
	dist = t.TempDir()
	args := []string{"-C", "..", "dist", "DIST=" + dist, "VERSION=1.2.3"}
	if !lab.Full() {
		own := filepath.Join(dist, "linux-"+runtime.GOARCH, "truelag")
		lab.Output(t, lab.Command(t, "install", "-D", binary, own))
		args = append(args, "ARCHES="+runtime.GOARCH, "--assume-old="+own)
	}
	lab.Output(t, lab.Command(t, "make", args...))
	return dist
}

func TestPackages(t *testing.T) {
	t.Parallel()
	dist := makeDist(t)
	root := t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg"), 0o755))
	dpkg := func(args ...string) {
		// dpkg wants ldconfig on its PATH. The package's scripts make no user under another root.
		cmd := lab.Command(t, "dpkg", append([]string{"--root=" + root, "--log=/dev/null", "--force-not-root", "--force-depends", "--force-script-chrootless"}, args...)...)
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
		lab.Output(t, cmd)
	}
	dpkg("--install", filepath.Join(dist, "truelag_1.2.3_"+runtime.GOARCH+".deb"))

	installed := filepath.Join(root, "usr/bin/truelag")
	lab.Output(t, lab.Command(t, installed, "check", "--config-only", "--config.file="+filepath.Join(root, "etc/truelag/truelag.yaml")))
	for path, mode := range map[string]os.FileMode{"etc/truelag": 0o750, "etc/truelag/environment": 0o600} {
		info, err := os.Stat(filepath.Join(root, path))
		require.NoError(t, err)
		assert.Equal(t, mode, info.Mode().Perm(), path)
	}
	runbook := regexp.MustCompile(`runbook_url: "file://(.*)#`).FindStringSubmatch(lab.ReadFile(t, root+"/usr/share/truelag/mixin/alerts.yaml"))
	assert.FileExists(t, root+runbook[1])
	assert.FileExists(t, filepath.Join(root, "usr/share/truelag/mixin/dashboards/truelag-fleet.json"))
	assert.Contains(t, lab.ReadFile(t, filepath.Join(dist, "SHA256SUMS")), ".rpm\n")

	t.Run("at work", func(t *testing.T) { exerciseInstalledBinary(t, installed) })
	t.Run("unit", func(t *testing.T) {
		text := lab.ReadFile(t, filepath.Join(root, "usr/lib/systemd/system/truelag.service"))
		unit := lab.WriteFile(t, "truelag.service", strings.ReplaceAll(text, "/usr/bin/truelag", installed))
		assert.NotContains(t, lab.Output(t, lab.Command(t, "systemd-analyze", "verify", "--recursive-errors=no", unit)), "truelag")
		lab.Output(t, lab.Command(t, "systemd-analyze", "security", "--offline=true", "--threshold=15", unit))
	})
	if lab.Full() {
		assert.Contains(t, lab.Output(t, lab.Command(t, installed, "--version")), "1.2.3")
		for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			program, err := elf.Open(filepath.Join(dist, "linux-"+arch, "truelag"))
			require.NoError(t, err)
			assert.Equal(t, machine, program.Machine)
			assert.Nil(t, program.Section(".interp"), "it is not static")
			require.NoError(t, program.Close())
		}
	}

	state := filepath.Join(root, "var/lib/truelag/relay")
	require.NoError(t, os.MkdirAll(state, 0o700))
	dpkg("--remove", "truelag")
	assert.NoFileExists(t, installed)
	assert.FileExists(t, filepath.Join(root, "etc/truelag/truelag.yaml"))
	assert.DirExists(t, state)
	dpkg("--purge", "truelag")
	assert.NoDirExists(t, state)
	assert.NoDirExists(t, filepath.Join(root, "etc/truelag"))
}

// This test builds only what is committed, so it also finds a file that the build needs and git lacks.
func TestGoInstallFromAClone(t *testing.T) {
	if !lab.Full() {
		t.Skip("it compiles truelag again; run make test-full")
	}
	t.Parallel()
	clone := filepath.Join(t.TempDir(), "truelag")
	bin := t.TempDir()
	lab.Output(t, lab.Command(t, "git", "clone", "..", clone))
	install := lab.Command(t, "go", "-C", clone, "install", "./cmd/truelag")
	install.Env = append(install.Env, "GOBIN="+bin)
	lab.Output(t, install)
	require.NoError(t, os.RemoveAll(clone))
	exerciseInstalledBinary(t, filepath.Join(bin, "truelag"))
}

// exerciseInstalledBinary has an installed binary find and monitor a pair, and run a pipeline with a relay log, in a directory of its own.
func exerciseInstalledBinary(t *testing.T, installed string) {
	p := lab.StartPair(t, lab.MariaDB, lab.Channel{})
	target := lab.Start(t, lab.MariaDB)
	dir := t.TempDir()
	command := func(args ...string) *exec.Cmd {
		cmd := lab.Command(t, installed, args...)
		cmd.Dir = dir
		cmd.Env = []string{"HOME=" + dir}
		return cmd
	}
	run := func(args ...string) string { return lab.Output(t, command(args...)) }
	// Only standard output is the config, as with `truelag init > truelag.yaml`. The warnings go to standard error.
	starter, err := command("init", "--user=root", "--server="+p.Source.Address, "--server="+p.Replica.Address).Output()
	require.NoError(t, err)
	config := strings.Replace(string(starter), "user: truelag\n    password_env: TRUELAG_PASSWORD", "user: root", 1)
	config += pipelineKeys(target.Address, "relay: {dir: relay}")
	require.NoError(t, os.WriteFile(filepath.Join(dir, "truelag.yaml"), []byte(config), 0o600))
	run("check", "--config.file=truelag.yaml")

	e := lab.StartExporter(t, installed, "--config.file="+filepath.Join(dir, "truelag.yaml"), "--web.enable-admin-api")
	awaitReplica(t, e, p.Replica.Address, "caught up", isCaughtUp)
	awaitReplica(t, e, "dw", "caught up", isCaughtUp)
	p.Link.Silence()
	awaitReplica(t, e, p.Replica.Address, "behind", func(r status.Replica) bool { return r.Lag.Value > 0.5 })
	assert.Contains(t, e.Get("/page/style.css"), ".card")

	p.Load.Pause()
	run("pipeline", "wait", "dw", "--timeout=1m", "--url="+e.URL)
	assert.Contains(t, run("pipeline", "verify", "dw", "--url="+e.URL), "the same")
	assert.EqualValues(t, p.Load.Rows(), target.Int("SELECT COUNT(*) FROM "+p.Load.Table))
	assert.FileExists(t, filepath.Join(dir, "relay/relay.000001"))
}
