package deploy

import (
	"slices"

	"infersweep/internal/recipe"
)

// maxGPUs bounds a deployment, far above any real one.
const maxGPUs = 4096

// worker is one copy of the model and its place.
type worker struct {
	role  *recipe.Role
	index int
	nodes []int
	gpus  []int // on each of the nodes
}

// layout says which node does what. Nodes are counted over the whole job.
type layout struct {
	workers     []worker
	workerNodes []int
	head, infra int
	dedicated   int // meaningful only if something asks for a node of its own
}

// layOut places the workers, and reports whether they fit.
func (b *builder) layOut() bool {
	r := b.recipe
	gpus := 0
	for _, role := range r.Roles.All() {
		gpus += role.Workers * role.GPUs
	}
	if gpus > maxGPUs {
		b.fail(r.Roles.Generating().At("workers"), "", "the workers need %d GPUs, and the limit is %d", gpus, maxGPUs)
		return false
	}
	count, colocate := workerNodeCount(r, gpus)
	first := b.dedicate(count)
	b.workerNodes = sequence(first, count)

	c := cursor{perNode: r.Resources.GPUsPerNode, spread: r.Resources.SpreadWorkers}
	taken := map[[2]int]bool{}
	for _, role := range r.Roles.All() {
		if !b.checkSize(role) {
			return false
		}
		if role.Name == recipe.Decode && !colocate && c.offset > 0 && c.node+1 < count {
			c.node, c.offset = c.node+1, 0
		}
		for index := range role.Workers {
			node, span, devices := c.take(role.GPUs)
			if role.GPUIndices != nil {
				devices = role.GPUIndices[index]
			}
			w := worker{role: role, index: index, nodes: sequence(first+node, span), gpus: devices}
			if node+span > count {
				b.fail(role.At("workers"), "add nodes, or use fewer or smaller workers",
					"%s worker %d of %d, with %d GPUs, does not fit: the workers have %d node(s) of %d GPUs", role.Name, index+1, role.Workers, role.GPUs, count, c.perNode)
				return false
			}
			if !b.occupy(taken, w) {
				return false
			}
		}
	}
	return true
}

// workerNodeCount also says whether decode workers may follow prefill's on a node.
func workerNodeCount(r *recipe.Recipe, gpus int) (count int, colocate bool) {
	perNode, decode := r.Resources.GPUsPerNode, r.Roles.Decode
	if e := r.Engine; decode != nil && e.Colocate && (gpus <= perNode || e.ColocateAcrossNodes) {
		return (gpus + perNode - 1) / perNode, true
	}
	for _, role := range r.Roles.All() {
		count += role.Nodes.Count
	}
	return max(count, 1), decode != nil && decode.Nodes.Colocate
}

// dedicate sets one node aside for all that ask for it, and returns the first worker node.
func (b *builder) dedicate(workerNodes int) (first int) {
	r := b.recipe
	frontend, client := r.Frontend.Placement.Node == dedicated, r.Benchmark.Placement.Node == dedicated
	infra := slices.ContainsFunc(r.Services, func(s recipe.Service) bool {
		return s.Placement.Node == dedicated && (s.Enabled || r.Schema == 1)
	})
	b.Nodes = workerNodes
	switch {
	case client:
		b.Nodes, b.dedicated = workerNodes+1, workerNodes
	case frontend || infra:
		b.Nodes, first = workerNodes+1, 1
	}
	if b.head = first; frontend {
		b.head = b.dedicated
	}
	if b.infra = b.head; infra {
		b.infra = b.dedicated
	}
	return first
}

const dedicated = "dedicated"

func (b *builder) checkSize(role *recipe.Role) bool {
	perNode, needed := b.recipe.Resources.GPUsPerNode, role.Parallelism().GPUs()
	wrongIndices := func(devices []int) bool { return len(devices) != role.GPUs || slices.Max(devices) >= perNode }
	switch {
	case role.GPUs == 0:
		b.fail(role.At("workers"), "add nodes", "%d %s workers on %d node(s) get less than one GPU each", role.Workers, role.Name, role.Nodes.Count)
	case role.GPUs > perNode && role.GPUs%perNode != 0:
		b.fail(role.At("gpus"), "", "each %s worker of %d GPUs does not fill whole nodes of %d", role.Name, role.GPUs, perNode)
	case needed > role.GPUs:
		b.fail(role.At("args"), "", "the parallelism of each %s worker needs %d GPUs, and it has %d", role.Name, needed, role.GPUs)
	case role.GPUIndices != nil && (len(role.GPUIndices) != role.Workers || slices.ContainsFunc(role.GPUIndices, wrongIndices)):
		b.fail(role.At("gpu_indices"), "", "gpu_indices needs one list for each of %d workers, with %d indices below %d", role.Workers, role.GPUs, perNode)
	default:
		return true
	}
	return false
}

func (b *builder) occupy(taken map[[2]int]bool, w worker) bool {
	for _, node := range w.nodes {
		for _, gpu := range w.gpus {
			if taken[[2]int{node, gpu}] {
				b.fail(w.role.At("gpus"), "", "%s worker %d would share GPU %d of node %d with another", w.role.Name, w.index+1, gpu, node)
				return false
			}
			taken[[2]int{node, gpu}] = true
		}
	}
	b.workers = append(b.workers, w)
	return true
}

// cursor walks over the worker nodes' GPUs.
type cursor struct {
	perNode      int
	spread       bool
	node, offset int
}

// take returns the next worker's first node, its count of nodes and its GPUs on each.
func (c *cursor) take(gpus int) (node, span int, devices []int) {
	if c.offset > 0 && c.offset+gpus > c.perNode {
		c.node, c.offset = c.node+1, 0
	}
	node, span = c.node, max(gpus/c.perNode, 1)
	devices = sequence(c.offset, gpus/span)
	if c.offset += gpus; c.offset >= c.perNode || c.spread {
		c.node, c.offset = c.node+span, 0
	}
	return node, span, devices
}

func sequence(first, count int) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = first + i
	}
	return numbers
}

// placed returns the node that a frontend's or client's placement names.
func (b *builder) placed(p recipe.Placement, section string) int {
	decodes := slices.DeleteFunc(slices.Clone(b.workers), func(w worker) bool { return w.role.Name != recipe.Decode })
	switch {
	case p.Node == dedicated:
		return b.dedicated
	case p.Node == "" || p.Node == "head":
	case len(decodes) == 0:
		b.fail(b.recipe.At(section), "", "the %s is placed at %s, but there are no decode workers", section, p.Node)
	case p.Node == "first_decode":
		return decodes[0].nodes[0]
	default:
		return decodes[len(decodes)-1].nodes[0]
	}
	return b.head
}
