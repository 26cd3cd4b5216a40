package kubernetes_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/moby/spdystream"
)

// object is anything that the tests send to the API server.
type object = map[string]any

// pod is what a kubelet reads of one.
type pod struct {
	Metadata struct {
		Name, Namespace, UID, DeletionTimestamp string
		Labels                                  map[string]string
	}
	Spec struct {
		NodeName, Hostname         string
		InitContainers, Containers []container
		Volumes                    []struct {
			Name     string
			HostPath *struct{ Path string }
			Secret   *struct{ SecretName string }
		}
	}
	Status struct{ Phase, PodIP string }
}

func (p pod) path() string {
	return "/api/v1/namespaces/" + p.Metadata.Namespace + "/pods/" + p.Metadata.Name
}

type container struct {
	Name, Image string
	Command     []string
	Env         []struct {
		Name      string
		ValueFrom struct{ FieldRef struct{ FieldPath string } }
	}
	Ports        []struct{ ContainerPort int }
	Resources    struct{ Limits map[string]string }
	VolumeMounts []struct {
		Name, MountPath, SubPath string
		ReadOnly                 bool
	}
}

// kubelet stands in for that of every node. Each pod gets a network namespace
// and an address, and each container its own processes and file system, which
// holds the host's system folders, the pod's volumes and its image's program.
type kubelet struct {
	port int

	mu         sync.Mutex
	seen       map[string]chan struct{} // by UID; closed when the pod is to stop
	containers map[string]*exec.Cmd     // by namespace/pod/container, while it runs
	relays     map[net.Conn]string      // to the namespace
}

func startKubelet() (*kubelet, error) {
	k := &kubelet{seen: map[string]chan struct{}{}, containers: map[string]*exec.Cmd{}, relays: map[net.Conn]string{}}
	k.port = httptest.NewTLSServer(http.HandlerFunc(k.exec)).Listener.Addr().(*net.TCPAddr).Port
	stream, err := apiStream(http.MethodGet, "/api/v1/pods?watch=true&resourceVersion=0&fieldSelector=spec.nodeName!=", nil)
	if err != nil {
		return nil, err
	}
	go func() {
		stopping := map[string]bool{}
		for events := json.NewDecoder(stream); ; {
			var event struct{ Object pod }
			if err := events.Decode(&event); err != nil {
				panic(err)
			}
			p := event.Object
			if k.seen[p.Metadata.UID] == nil {
				k.seen[p.Metadata.UID] = make(chan struct{})
				go k.runPod(p, len(k.seen)+1, k.seen[p.Metadata.UID])
			}
			if p.Metadata.DeletionTimestamp != "" && !stopping[p.Metadata.UID] {
				stopping[p.Metadata.UID] = true
				close(k.seen[p.Metadata.UID])
			}
		}
	}()
	return k, nil
}

// sandbox is a pod that has a node.
type sandbox struct {
	pod
	dir, network, address string
	stop                  <-chan struct{}

	mu     sync.Mutex
	states map[string]object // by container
}

func (k *kubelet) runPod(p pod, number int, stop <-chan struct{}) {
	s := &sandbox{pod: p, dir: filepath.Join(state, "pods", p.Metadata.Namespace, p.Metadata.Name), stop: stop, states: map[string]object{},
		network: fmt.Sprint("pod", number), address: fmt.Sprintf("10.77.%d.%d", number/250, number%250+2)}
	err := shell(fmt.Sprintf(`ip netns add %[1]s; ip link add %[1]s type veth peer name eth0 netns %[1]s; ip link set %[1]s master pods up
		ip -n %[1]s addr add %[2]s/16 dev eth0; ip -n %[1]s link set eth0 up; ip -n %[1]s link set lo up; ip -n %[1]s route add default via %[3]s`,
		s.network, s.address, gateway))
	if err != nil {
		panic(err)
	}
	phase := "Failed"
	if s.mountSecrets() && k.runAll(s, p.Spec.InitContainers, "Pending") && k.runAll(s, p.Spec.Containers, "Running") {
		phase = "Succeeded"
	}
	s.report(phase, "", nil)
	_ = shell("ip netns del " + s.network)
	<-stop
	_ = os.RemoveAll(s.dir)
	_ = api(http.MethodDelete, p.path(), object{"gracePeriodSeconds": 0}, nil) // one that had ended is gone already
}

func (s *sandbox) mountSecrets() bool {
	for _, v := range s.Spec.Volumes {
		if v.Secret == nil {
			continue
		}
		var secret struct{ Data map[string][]byte }
		dir := filepath.Join(s.dir, v.Name)
		if api(http.MethodGet, "/api/v1/namespaces/"+s.Metadata.Namespace+"/secrets/"+v.Secret.SecretName, nil, &secret) != nil || os.MkdirAll(dir, 0o777) != nil {
			return false
		}
		for name, data := range secret.Data {
			if os.WriteFile(filepath.Join(dir, name), data, 0o644) != nil {
				return false
			}
		}
	}
	return true
}

// report sets the pod's phase, and the state of a container if one is named.
func (s *sandbox) report(phase, name string, state object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.states[name] = state
	statuses := func(containers []container) (all []object) {
		for _, c := range containers {
			state, known := s.states[c.Name]
			if !known {
				state = object{"waiting": object{"reason": "PodInitializing"}}
			}
			all = append(all, object{"name": c.Name, "image": c.Image, "state": state})
		}
		return all
	}
	_ = api(http.MethodPatch, s.path()+"/status", object{"status": object{ // fails only for a pod that is gone
		"phase": phase, "podIP": s.address, "initContainerStatuses": statuses(s.Spec.InitContainers), "containerStatuses": statuses(s.Spec.Containers),
	}}, nil)
}

// runAll runs containers side by side, and reports whether all ended well.
func (k *kubelet) runAll(s *sandbox, containers []container, phase string) bool {
	var all sync.WaitGroup
	good := make([]bool, len(containers))
	for i, c := range containers {
		all.Go(func() { good[i] = k.run(s, c, phase) })
	}
	all.Wait()
	return !slices.Contains(good, false)
}

func (k *kubelet) run(s *sandbox, c container, phase string) bool {
	if strings.Contains(c.Image, "missing") {
		s.report("Pending", c.Name, object{"waiting": object{"reason": "ErrImagePull", "message": "failed to resolve reference " + c.Image + ": not found"}})
		<-s.stop
		return false
	}
	var output strings.Builder
	cmd := s.command(c)
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	name := s.Metadata.Namespace + "/" + s.Metadata.Name + "/" + c.Name
	k.mu.Lock()
	k.containers[name] = cmd
	k.mu.Unlock()
	s.report(phase, c.Name, object{"running": object{}})
	over := make(chan struct{})
	go func() {
		select {
		case <-s.stop:
			// A container's first process does not notice TERM until it has a handler.
			_ = cmd.Process.Signal(syscall.SIGTERM)
			time.AfterFunc(5*time.Second, func() { _ = cmd.Process.Kill() })
		case <-over:
		}
	}()
	_ = cmd.Wait() // the status is read below
	close(over)
	k.mu.Lock()
	delete(k.containers, name)
	k.mu.Unlock()
	end := object{"exitCode": cmd.ProcessState.ExitCode(), "reason": "Error", "message": output.String()}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		end["exitCode"] = 128 + int(status.Signal())
	} else if cmd.ProcessState.Success() {
		end = object{"exitCode": 0, "reason": "Completed"}
	}
	s.report(phase, c.Name, object{"terminated": end})
	return cmd.ProcessState.Success()
}

// signal sends one to each running container whose name begins so, and counts them.
func (k *kubelet) signal(prefix string, signal syscall.Signal) (n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, cmd := range k.containers {
		if strings.HasPrefix(name, prefix) && cmd.Process.Signal(signal) == nil {
			n++
		}
	}
	return n
}

// cutRelays breaks a namespace's kubectl exec streams, as a proxy might, and counts them.
func (k *kubelet) cutRelays(namespace string) (n int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for conn, own := range k.relays {
		if own == namespace && conn.Close() == nil {
			n++
		}
	}
	return n
}

// exec is the kubelet's end of "kubectl exec --stdin": a SPDY stream each for input, output, errors and the outcome.
func (k *kubelet) exec(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, "/exec/")
	k.mu.Lock()
	target := k.containers[name]
	k.mu.Unlock()
	if target == nil {
		http.Error(w, "container not found", http.StatusNotFound)
		return
	}
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n")
	session, err := spdystream.NewConnection(conn, true)
	if err != nil {
		return
	}
	opened, streams := make(chan *spdystream.Stream, 4), map[string]*spdystream.Stream{}
	go session.Serve(func(s *spdystream.Stream) { _ = s.SendReply(http.Header{}, false); opened <- s })
	for range cap(opened) {
		s := <-opened
		streams[s.Headers().Get("streamType")] = s
	}
	cmd := exec.Command("nsenter", slices.Concat([]string{"--target", fmt.Sprint(target.Process.Pid), "--net", "--mount", "--pid", "--uts", "--root", "--wd"}, r.URL.Query()["command"])...)
	cmd.Env, cmd.Stdout, cmd.Stderr = target.Env, streams["stdout"], streams["stderr"]
	in, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return
	}
	go func() { _, _ = io.Copy(in, streams["stdin"]); in.Close() }()
	k.mu.Lock()
	k.relays[conn], _, _ = strings.Cut(name, "/")
	k.mu.Unlock()
	outcome := object{"status": "Success"}
	if err := cmd.Wait(); err != nil {
		outcome = object{"status": "Failure", "message": err.Error()}
	}
	k.mu.Lock()
	delete(k.relays, conn)
	k.mu.Unlock()
	_ = json.NewEncoder(streams["error"]).Encode(outcome) // the caller may have gone
	for _, s := range streams {
		s.Close()
	}
}
