package e2e

import (
	"debug/elf"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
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
	dist, root := makeDist(t), t.TempDir()
	require.NoError(t, os.MkdirAll(filepath.Join(root, "var/lib/dpkg"), 0o755))
	dpkg := func(args ...string) {
		// dpkg wants ldconfig on its PATH. The package's scripts do nothing under another root.
		cmd := lab.Command(t, "dpkg", append([]string{"--root=" + root, "--log=/dev/null", "--force-not-root", "--force-script-chrootless"}, args...)...)
		cmd.Env = append(cmd.Env, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
		lab.Output(t, cmd)
	}
	dpkg("--install", filepath.Join(dist, "truelag_1.2.3_"+runtime.GOARCH+".deb"))

	installed := filepath.Join(root, "usr/bin/truelag")
	lab.Output(t, lab.Command(t, installed, "check", "--config-only", "--config.file="+filepath.Join(root, "etc/truelag/truelag.yaml")))
	secrets, err := os.Stat(filepath.Join(root, "etc/truelag/environment"))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), secrets.Mode())
	assert.FileExists(t, filepath.Join(root, "usr/share/truelag/mixin/dashboards/truelag-fleet.json"))
	assert.Contains(t, lab.ReadFile(t, filepath.Join(dist, "SHA256SUMS")), ".rpm\n")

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

	dpkg("--remove", "truelag")
	assert.NoFileExists(t, installed)
	assert.FileExists(t, filepath.Join(root, "etc/truelag/truelag.yaml"))
}
