// Package helm_test installs the chart into a real Kubernetes control plane. Package e2e checks what it renders.
package helm_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/truelag/truelag/internal/lab"
)

const (
	namespace    = "db"
	pods         = "/api/v1/namespaces/db/pods"
	services     = "/api/v1/namespaces/db/services"
	statefulSets = "/apis/apps/v1/namespaces/db/statefulsets"
	volumeClaims = "/api/v1/namespaces/db/persistentvolumeclaims"
	events       = "/api/v1/namespaces/db/events"

	restrictedNamespace = `
metadata:
  name: db
  labels: {pod-security.kubernetes.io/enforce: restricted, pod-security.kubernetes.io/warn: restricted}
`
)

// object has the fields of pods, Services, StatefulSets and events that the test reads.
type object struct {
	Metadata struct {
		Name string
	}
	Spec struct {
		Hostname, Subdomain, ClusterIP string
		Selector                       map[string]any
		Containers                     []struct{ Args []string }
	}
	Status  struct{ UpdateRevision string }
	Message string
}

func (c *controlPlane) list(path string) []object {
	var reply struct{ Items []object }
	require.NoError(c.t, json.Unmarshal([]byte(c.must(http.MethodGet, path, "")), &reply))
	return reply.Items
}

// get returns the zero object if there is none of that name.
func (c *controlPlane) get(path, name string) object {
	found := c.list(path + "?fieldSelector=metadata.name=" + name)
	if len(found) == 0 {
		return object{}
	}
	return found[0]
}

func (c *controlPlane) awaitCount(path string, want int) {
	c.t.Helper()
	c.wait(path, func() bool { return len(c.list(path)) == want })
}

// podsBehind returns the names of the pods that a Service selects.
func (c *controlPlane) podsBehind(service string) (names []string) {
	query := "?labelSelector=app.kubernetes.io/name"
	for name, value := range c.get(services, service).Spec.Selector {
		query += "," + name + "=" + value.(string)
	}
	for _, pod := range c.list(pods + query) {
		names = append(names, pod.Metadata.Name)
	}
	return names
}

// release returns helm's arguments for the example values. The Prometheus Operator's kinds do not exist here.
func release(verb string, more ...string) []string {
	return append([]string{verb, "prod", "truelag", "--values=example-values.yaml", "--set=serviceMonitor.enabled=false,prometheusRule.enabled=false"}, more...)
}

func TestTheChartInstallsAndUpgradesUnderRestrictedPodSecurity(t *testing.T) {
	if !lab.Full() {
		t.Skip("this needs a Kubernetes control plane; run: make test-kubernetes")
	}
	c := startControlPlane(t)
	c.must(http.MethodPost, "/api/v1/namespaces", restrictedNamespace)
	c.awaitCount("/api/v1/namespaces/db/serviceaccounts", 1)

	// The values of an older release have no podServices.
	assert.NotContains(t, c.mustHelm(release("install", "--set=persistence.enabled=false,podServices=null")...), "PodSecurity")
	c.awaitCount(pods, 2)
	assert.NotContains(t, c.get(pods, "prod-truelag-main-0").Spec.Containers[0].Args, "--web.enable-admin-api")

	checkTurningOnPersistence(t, c)
	pair := "--set=replicas=2,adminAPI=true,podServices.enabled=true"
	checkEachPodOfAPairIsReachable(t, c, c.mustHelm(release("upgrade", pair)...))

	// A change of config gives its own shard a new revision, and no other.
	revision := func(shard string) string { return c.get(statefulSets, "prod-truelag-"+shard).Status.UpdateRevision }
	changed, unchanged := revision("pipelines"), revision("main")
	c.mustHelm(release("upgrade", pair, "--set=topologies[1].interval=1s")...)
	c.wait("a new revision", func() bool { return revision("pipelines") != changed })
	assert.Equal(t, unchanged, revision("main"))
	c.mustHelm("rollback", "prod")
	c.wait("the old revision", func() bool { return revision("pipelines") == changed })

	// This proves that the level is enforced: a pod that breaks it is refused.
	c.mustHelm(release("upgrade", pair, "--set=replicas=3,securityContext.allowPrivilegeEscalation=true")...)
	refusal := regexp.MustCompile(`prod-truelag-main-2" is forbidden: violates PodSecurity "restricted:latest"`)
	c.wait("the refusal", func() bool {
		return slices.ContainsFunc(c.list(events), func(e object) bool { return refusal.MatchString(e.Message) })
	})

	c.mustHelm("uninstall", "prod")
	c.awaitCount(pods, 0)
	assert.Empty(t, c.list(services))
	assert.NotEmpty(t, c.list(volumeClaims), "the state outlasts the release")
}

// checkTurningOnPersistence follows the manual. Kubernetes does not let a StatefulSet gain a volume.
func checkTurningOnPersistence(t *testing.T, c *controlPlane) {
	output, err := c.helm(release("upgrade")...)
	require.Error(t, err)
	assert.Contains(t, output, "updates to statefulset spec for fields other than")

	c.must(http.MethodDelete, statefulSets+"?labelSelector=app.kubernetes.io/instance=prod", "")
	c.awaitCount(pods, 0)
	c.mustHelm(release("upgrade")...)
	c.awaitCount(pods, 2)
	assert.Len(t, c.list(volumeClaims), 2)
}

// checkEachPodOfAPairIsReachable checks the addresses in the release's notes by the rule of Kubernetes's DNS: a pod is
// HOSTNAME.SUBDOMAIN if a headless Service called SUBDOMAIN selects it.
func checkEachPodOfAPairIsReachable(t *testing.T, c *controlPlane, notes string) {
	assert.NotContains(t, notes, "PodSecurity")
	c.awaitCount(pods, 4)
	addresses := regexp.MustCompile(`--url=http://([\w-]+)\.([\w-]+)\.db\.svc:10306`).FindAllStringSubmatch(notes, -1)
	require.Len(t, addresses, 4, notes)
	for _, address := range addresses {
		name, service := address[1], address[2]
		pod := c.get(pods, name)
		assert.Equal(t, name, pod.Spec.Hostname)
		assert.Equal(t, service, pod.Spec.Subdomain)
		assert.Equal(t, "None", c.get(services, service).Spec.ClusterIP)
		assert.Contains(t, c.podsBehind(service), name)
		assert.Equal(t, []string{name}, c.podsBehind(name), "the pod's own Service")
	}
	assert.Contains(t, c.get(pods, "prod-truelag-main-1").Spec.Containers[0].Args, "--web.enable-admin-api")
}
