package kubernetes_test

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"infersweep/internal/cli"
	"infersweep/internal/testenv"
)

// The tests run against a real API server, etcd, scheduler and controller
// manager, with a stand-in for the kubelet. All of it lives in namespaces of
// the test's own, so it reaches no other network and ends with the test.

const (
	isolated = "INFERSWEEP_TEST_ISOLATED"
	apiURL   = "https://127.0.0.1:6443"
	apiToken = "test-admin"
	gateway  = "10.77.0.1"
	// state is a file system that only the test sees.
	state = "/run"
)

func TestMain(m *testing.M) {
	switch filepath.Base(os.Args[0]) {
	case "infersweep":
		os.Exit(cli.Main())
	case "container":
		panic(enterContainer())
	}
	if os.Getenv(isolated) == "" {
		self := exec.Command("/proc/self/exe", os.Args[1:]...)
		self.Env, self.Stdout, self.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
		self.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
		if self.Start() == nil {
			_ = self.Wait() // the status is passed on
			os.Exit(self.ProcessState.ExitCode())
		}
	}
	os.Exit(m.Run())
}

// needCluster starts the cluster, once for all tests.
func needCluster(t *testing.T) *kubelet {
	t.Helper()
	for _, program := range []string{"kubectl", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "etcd", "nats-server", "nginx", "ip", "nsenter"} {
		testenv.Program(t, program)
	}
	if os.Getenv(isolated) == "" {
		testenv.Missing(t, "needs root, for namespaces of its own")
	}
	k, err := startCluster()
	must(t, err)
	return k
}

var startCluster = sync.OnceValues(func() (*kubelet, error) {
	err := errors.Join(syscall.Mount("proc", "/proc", "proc", 0, ""), syscall.Mount("tmpfs", state, "tmpfs", 0, "mode=755"))
	if err == nil {
		err = shell("ip link set lo up; ip link add pods type bridge; ip addr add " + gateway + "/16 dev pods; ip link set pods up")
	}
	if err == nil {
		err = writeSettings()
	}
	if err == nil {
		err = startControlPlane()
	}
	if err != nil {
		return nil, err
	}
	return startKubelet()
})

func writeSettings() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, keyErr := x509.MarshalECPrivateKey(key)
	self, selfErr := os.Executable()
	errs := []error{keyErr, selfErr, os.Symlink(self, state+"/infersweep"), os.Symlink(self, state+"/container"),
		os.Setenv("KUBECONFIG", state+"/kubeconfig"), os.Setenv("KUBECACHEDIR", state+"/cache"), os.Setenv("NO_PROXY", "*")}
	for name, text := range map[string]string{
		"accounts.key": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
		"tokens":       apiToken + ",admin,1,system:masters\ntest-guest,guest,2\n",
		"kubeconfig": `{apiVersion: v1, kind: Config, current-context: test,
  clusters: [{name: test, cluster: {server: "` + apiURL + `", insecure-skip-tls-verify: true}}],
  users: [{name: admin, user: {token: ` + apiToken + `}}, {name: guest, user: {token: test-guest}}],
  contexts: [{name: test, context: {cluster: test, user: admin}}, {name: guest, context: {cluster: test, user: guest}}]}`,
	} {
		errs = append(errs, os.WriteFile(filepath.Join(state, name), []byte(strings.Replace(text, "{apiVersion", "---\n{apiVersion", 1)), 0o600))
	}
	return errors.Join(errs...)
}

func startControlPlane() error {
	start := func(line string) error {
		words := strings.Fields(strings.ReplaceAll(line, "STATE", state))
		log, err := os.Create(filepath.Join(state, words[0]+".log"))
		if err != nil {
			return err
		}
		defer log.Close()
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Stdout, cmd.Stderr = log, log
		return cmd.Start()
	}
	err := errors.Join(start("etcd --data-dir=STATE/etcd"), start(`kube-apiserver --etcd-servers=http://127.0.0.1:2379
		--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=STATE/certs
		--token-auth-file=STATE/tokens --authorization-mode=RBAC --service-cluster-ip-range=10.78.0.0/24 --allow-privileged
		--service-account-issuer=test --service-account-key-file=STATE/accounts.key --service-account-signing-key-file=STATE/accounts.key
		--disable-admission-plugins=ServiceAccount,TaintNodesByCondition`))
	if err != nil {
		return err
	}
	if err := eventually(func() error { return api(http.MethodGet, "/readyz", nil, nil) }); err != nil {
		log, _ := os.ReadFile(state + "/kube-apiserver.log")
		return fmt.Errorf("%w\n%s", err, log)
	}
	// NVIDIA's driver brings this kind. The schema is the part of it that a job uses.
	const domains = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "computedomains.resource.nvidia.com"},
		"spec": {"group": "resource.nvidia.com", "scope": "Namespaced", "names": {"kind": "ComputeDomain", "plural": "computedomains"},
		"versions": [{"name": "v1beta1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec":
		{"type": "object", "required": ["channel", "numNodes"], "properties": {"numNodes": {"type": "integer"}, "channel": {"type": "object", "properties":
		{"resourceClaimTemplate": {"type": "object", "required": ["name"], "properties": {"name": {"type": "string"}}}}}}}}}}}]}}`
	const common = " --kubeconfig=STATE/kubeconfig --leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=500"
	return errors.Join(api(http.MethodPost, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", json.RawMessage(domains), nil),
		start("kube-scheduler"+common), start("kube-controller-manager --controllers=job,garbagecollector,ttl-after-finished"+common))
}

var apiClient = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func apiStream(method, path string, body any) (io.ReadCloser, error) {
	data, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequest(method, apiURL+path, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header = http.Header{"Authorization": {"Bearer " + apiToken}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	resp, err := apiClient.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return nil, fmt.Errorf("%s %s: %s: %s", method, path, resp.Status, text)
	}
	return resp.Body, nil
}

func api(method, path string, body, reply any) error {
	stream, err := apiStream(method, path, body)
	if err != nil {
		return err
	}
	defer stream.Close()
	if reply == nil {
		_, err = io.Copy(io.Discard, stream)
		return err
	}
	return json.NewDecoder(stream).Decode(reply)
}

// eventually waits for something that other processes bring about.
func eventually(check func() error) (err error) {
	for deadline := time.Now().Add(90 * time.Second); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if err = check(); err == nil {
			break
		}
	}
	return err
}

func shell(script string) error {
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", script, err, out)
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
