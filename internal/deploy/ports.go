package deploy

// The first port numbers that InferenceX uses for each purpose.
const (
	publicPort        = 8000
	behindNginxPort   = 8180
	etcdPort          = 2379
	natsPort          = 4222
	kvEventsPort      = 5200
	sideChannelPort   = 5400
	workerHTTPPort    = 6100
	bootstrapPort     = 7200
	systemPort        = 7500
	rendezvousPort    = 8300
	dataParallelPort  = 8400
	mooncakePort      = 8700
	ncclPort          = 17500
	vllmInternalPort  = 20000
	scriptPort        = 8888
	workerHTTPSpacing = 32
	vllmInternalCount = 50
	lastPort          = 65535
)

// port asks for count consecutive ports on the nodes. It prefers the first
// run from the given number on that nothing else there prefers.
func (b *builder) port(purpose string, from, count int, nodes ...int) PortID {
	for offset := 0; offset < count; {
		if b.portTaken(from+offset, nodes) {
			from, offset = from+offset+1, 0
		} else {
			offset++
		}
	}
	for _, node := range nodes {
		for offset := range count {
			b.takenPorts[[2]int{node, from + offset}] = true
		}
	}
	b.Ports = append(b.Ports, Port{Purpose: purpose, Nodes: nodes, Count: count, Preferred: from})
	return PortID(len(b.Ports) - 1)
}

func (b *builder) portTaken(port int, nodes []int) bool {
	for _, node := range nodes {
		if b.takenPorts[[2]int{node, port}] {
			return true
		}
	}
	return false
}

// address gives "host:port".
func (b *builder) address(id PortID) Text { return hostAddress(b.Ports[id].Nodes[0]) + ":" + id.text() }
