package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"infersweep/internal/recipe"
)

const (
	infraBudget   = 300 * time.Second
	serviceBudget = 120 * time.Second
)

func (b *builder) addServices() {
	services := slices.Clone(b.recipe.Services)
	imply := func(kind Role, needed bool) {
		if needed && !slices.ContainsFunc(services, func(s recipe.Service) bool { return s.Type == string(kind) || s.Name == string(kind) }) {
			services = append(services, recipe.Service{Type: string(kind), Enabled: true})
		}
	}
	planes := b.recipe.Dynamo
	imply(Etcd, b.underDynamo())
	imply(NATS, b.underDynamo() && (planes.RequestPlane == "nats" || planes.EventPlane == "nats"))
	services = slices.DeleteFunc(services, func(s recipe.Service) bool { return !s.Enabled })

	// A service's own port is fixed, so ours must keep clear of it; and the
	// service is told where ours are.
	ownPorts := map[int][]PortID{}
	for i, s := range services {
		if s.Type == "generic" {
			ownPorts[i] = b.servicePorts(s)
		}
	}
	for _, s := range services {
		if describe := map[Role]func(*builder, recipe.Service, *Process){Etcd: etcd, NATS: nats, Mooncake: mooncake}[Role(s.Type)]; describe != nil {
			p := b.serviceProcess(s, s.Type, b.infra, true)
			p.Role = Role(s.Type)
			describe(b, s, &p)
			b.add(p)
		}
	}
	for i, s := range services {
		if s.Type == "generic" {
			b.addGeneric(s, ownPorts[i])
		}
	}
}

func (b *builder) serviceProcess(s recipe.Service, name string, node int, critical bool) Process {
	if s.Critical != nil {
		critical = *s.Critical
	}
	p := Process{Name: name, Role: Service, Nodes: []int{node}, Image: s.Container, Optional: !critical,
		Setup: Setup{Preamble: s.Preamble}, Env: map[string]Text{}}
	b.fillEnv(p.Env, node, s.Env)
	return p
}

// serviceArgv gives the service's program, then our flags, then its own, which displace ours of the same name.
func serviceArgv(s recipe.Service, program Text, flags ...Text) []Text {
	name := func(flag Text) string {
		before, _, _ := strings.Cut(string(flag), "=")
		return recipe.FlagName(before)
	}
	argv, own := []Text{program}, literals(s.Args)
	if s.Command != nil {
		argv = literals(s.Command)
	}
	flags = slices.DeleteFunc(flags, func(flag Text) bool {
		return slices.ContainsFunc(own, func(other Text) bool { return name(other) == name(flag) })
	})
	return slices.Concat(argv, flags, own)
}

func etcd(b *builder, s recipe.Service, p *Process) {
	client, peer := b.port("etcd", etcdPort, 1, b.infra), b.port("etcd's peers", etcdPort+1, 1, b.infra)
	url, peerURL := "http://"+b.address(client), "http://"+loopback+":"+peer.text()
	p.Argv = serviceArgv(s, "etcd", "--data-dir="+scratchFolder+"/etcd",
		"--listen-client-urls=http://"+listenAddress+":"+client.text(), "--advertise-client-urls="+url,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	p.Probes = []Probe{{Port: client, Path: "/health", Status: 200, Budget: infraBudget}}
	b.discovery["ETCD_ENDPOINTS"] = url
}

func nats(b *builder, s recipe.Service, p *Process) {
	port := b.port("NATS", natsPort, 1, b.infra)
	flags := []Text{"--jetstream", "--store_dir=" + scratchFolder + "/nats", "--addr=" + listenAddress, "--port=" + port.text()}
	if limit := s.Options.MaxPayloadMB; limit > 0 {
		// NATS refuses a payload larger than what it may hold back for a client, 64 MB by default.
		config := fmt.Sprintf("max_payload: %d\nmax_pending: %d\n", limit<<20, max(limit, 64)<<20)
		flags = append(flags, "--config="+b.addFile("nats.conf", Text(config)))
	}
	p.Argv = serviceArgv(s, "nats-server", flags...)
	p.Probes = []Probe{{Port: port, Budget: infraBudget}}
	b.discovery["NATS_SERVER"] = "nats://" + b.address(port)
}

// serviceNodes lists the nodes that each run a copy of a generic service.
func (b *builder) serviceNodes(s recipe.Service) (nodes []int) {
	switch where := s.Placement.Node; where {
	case "", "head":
		return []int{b.head}
	case "infra", dedicated:
		return []int{b.infra}
	case "all":
		return sequence(0, b.Nodes)
	default:
		for _, w := range b.workers {
			if where == "workers" || where == w.role.Name {
				nodes = append(nodes, w.nodes...)
			}
		}
		if nodes == nil {
			b.fail(s.At("placement"), "", "the service %s is placed with %s workers, and there are none", s.Name, where)
		}
		return slices.Compact(nodes)
	}
}

// servicePorts claims, on each of its nodes, the port on which a generic service shows that it is ready.
func (b *builder) servicePorts(s recipe.Service) (ports []PortID) {
	number := cmp.Or(s.Readiness.HTTP.Port, s.Readiness.TCP.Port, s.Readiness.Port)
	if number == 0 {
		return nil
	}
	for _, node := range b.serviceNodes(s) {
		id := b.port("the service "+s.Name, number, 1, node)
		if b.Ports[id].Fixed = true; b.Ports[id].Preferred != number {
			b.fail(s.At("readiness"), "", "two services use port %d on one node", number)
		}
		ports = append(ports, id)
	}
	return ports
}

func (b *builder) addGeneric(s recipe.Service, ports []PortID) {
	ready := s.Readiness
	_, badPattern := regexp.Compile(ready.Log.Pattern)
	switch {
	case !isPlainName(s.Name):
		b.fail(s.At("name"), "", "a service needs a name of letters, digits, - and _")
	case len(s.Command) == 0:
		b.fail(s.Pos(), "", "the service %s needs a command", s.Name)
	case badPattern != nil:
		b.fail(s.At("readiness", "log"), "", "%v", badPattern)
	}
	budget := cmp.Or(time.Duration(ready.TimeoutSeconds)*time.Second, serviceBudget)
	for i, node := range b.serviceNodes(s) {
		p := b.serviceProcess(s, fmt.Sprintf("service-%s-%d", s.Name, i), node, false)
		p.Stage = map[string]Stage{"infra": StageInfra, "before_workers": StageServices, "after_frontend": StageLate}[cmp.Or(s.Start, "after_frontend")]
		p.Argv = literals(slices.Concat(s.Command, s.Args))
		if own := p.Env; s.Discovery {
			p.Env = maps.Clone(b.discovery)
			maps.Copy(p.Env, own)
		}
		if ports != nil {
			p.Probes = append(p.Probes, Probe{Port: ports[i], Path: ready.HTTP.Path, Status: ready.HTTP.Status, Budget: budget})
		}
		if ready.Log.Pattern != "" {
			p.Probes = append(p.Probes, Probe{Pattern: ready.Log.Pattern, Budget: budget})
		}
		b.add(p)
	}
}
