package helm_test

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

// controlPlane is a real etcd, kube-apiserver and kube-controller-manager on loopback. It has no nodes, so pods are
// admitted and stored, and never start.
type controlPlane struct {
	t          *testing.T
	url, token string
	kubeconfig string
	client     *http.Client
	processes  []*lab.Process
	log        lab.LogBuffer
}

const kubeconfigFormat = `
apiVersion: v1
kind: Config
current-context: lab
contexts: [{name: lab, context: {cluster: lab, user: admin}}]
clusters: [{name: lab, cluster: {server: %q, certificate-authority: %q, tls-server-name: localhost}}]
users: [{name: admin, user: {token: %q}}]
`

func startControlPlane(t *testing.T) *controlPlane {
	address := lab.FreeAddress(t)
	certificates := lab.NewCertificates(t, "localhost")
	c := &controlPlane{t: t, url: "https://" + address, token: rand.Text()}
	c.kubeconfig = lab.WriteFile(t, "kubeconfig", fmt.Sprintf(kubeconfigFormat, c.url, certificates.CA, c.token))
	authorities := x509.NewCertPool()
	require.True(t, authorities.AppendCertsFromPEM([]byte(lab.ReadFile(t, certificates.CA))))
	c.client = &http.Client{
		Timeout:   lab.WaitTimeout,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authorities, ServerName: "localhost"}, DisableKeepAlives: true},
	}

	etcd := "http://" + lab.FreeAddress(t)
	peer := "http://" + lab.FreeAddress(t)
	c.start("etcd", "--data-dir="+lab.TempDir(t), "--unsafe-no-fsync", "--log-level=error", "--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)

	host, port, err := net.SplitHostPort(address)
	require.NoError(t, err)
	// The endpoint reconciler refuses a loopback address.
	c.start("kube-apiserver", "--etcd-servers="+etcd, "--bind-address="+host, "--advertise-address="+host, "--secure-port="+port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
		"--tls-cert-file="+certificates.Cert, "--tls-private-key-file="+certificates.Key,
		"--token-auth-file="+lab.WriteFile(t, "tokens.csv", c.token+",admin,admin,system:masters\n"),
		"--service-account-issuer="+c.url, "--service-account-key-file="+certificates.Cert, "--service-account-signing-key-file="+certificates.Key)
	c.wait("the API server is ready", func() bool {
		code, _ := c.request(http.MethodGet, "/readyz", "")
		return code == http.StatusOK
	})
	c.start("kube-controller-manager", "--kubeconfig="+c.kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--controllers=statefulset-controller,serviceaccount-controller,garbage-collector-controller")
	return c
}

func (c *controlPlane) start(program string, args ...string) {
	path := filepath.Join(lab.Cache(), "conda/kubernetes/bin", program)
	require.FileExists(c.t, path, "run `make setup-kubernetes`")
	cmd := lab.Command(c.t, path, args...)
	cmd.Stderr = &c.log
	c.processes = append(c.processes, lab.Background(c.t, cmd))
}

// wait fails at once if a part of the control plane has ended.
func (c *controlPlane) wait(what string, done func() bool) {
	c.t.Helper()
	ok := lab.Poll(func() bool {
		for _, p := range c.processes {
			require.False(c.t, p.Exited(), c.log.String())
		}
		return done()
	})
	require.True(c.t, ok, "still waiting: %s\n%s", what, c.log.String())
}

// request takes a body in YAML. It returns the code 0 if the server cannot be reached.
func (c *controlPlane) request(method, path, body string) (code int, reply string) {
	req, err := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	require.NoError(c.t, err)
	req.Header.Set("Authorization", "Bearer "+c.token)
	req.Header.Set("Content-Type", "application/yaml")
	resp, err := c.client.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(c.t, err)
	return resp.StatusCode, string(text)
}

// must makes a request that has to succeed.
func (c *controlPlane) must(method, path, body string) string {
	c.t.Helper()
	code, reply := c.request(method, path, body)
	require.Equal(c.t, 2, code/100, "%s %s: %s", method, path, reply)
	return reply
}

// helm runs against this control plane alone, whatever cluster the environment names.
func (c *controlPlane) helm(args ...string) (output string, err error) {
	cmd := lab.Command(c.t, "helm", append(args, "--kubeconfig="+c.kubeconfig, "--namespace="+namespace)...)
	cmd.Env = []string{"HOME=" + lab.TempDir(c.t)}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (c *controlPlane) mustHelm(args ...string) string {
	c.t.Helper()
	output, err := c.helm(args...)
	require.NoError(c.t, err, output)
	return output
}
