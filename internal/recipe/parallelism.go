package recipe

// Parallelism is what a role's engine settings say. A size of 0 is not set.
type Parallelism struct {
	Tensor, Data, Pipeline, Expert int
	DecodeContext, PrefillContext  int
	// ExpertParallel is vLLM's and ATOM's switch, which stands in for a size.
	ExpertParallel bool
	DPAttention    bool
	// Known is false for an engine whose settings do not give its parallelism.
	Known bool

	// dataWithinTensor says that the data-parallel ranks divide the tensor-parallel GPUs among them.
	dataWithinTensor bool
}

// Parallelism reads the role's sizes by its engine's names for them.
func (r *Role) Parallelism() Parallelism {
	a := r.Args
	switch r.Engine.Type {
	case VLLM, Sim:
		p := Parallelism{
			Known: true, Tensor: a.size("tensor-parallel-size", "tp"), Data: a.size("data-parallel-size", "dp"),
			Pipeline: a.size("pipeline-parallel-size", "pp"), ExpertParallel: a.Bool("enable-expert-parallel"),
			DecodeContext: a.size("decode-context-parallel-size", "dcp"), PrefillContext: a.size("prefill-context-parallel-size", "pcp"),
		}
		p.DPAttention = p.Data > 1
		return p
	case SGLang, TokenSpeed:
		p := Parallelism{
			Known: true, Tensor: a.size("tensor-parallel-size", "tp-size", "tp"), Data: a.size("data-parallel-size", "dp-size", "dp"),
			Pipeline: a.size("pipeline-parallel-size", "pp-size"), Expert: a.size("expert-parallel-size", "ep-size", "ep"),
			DecodeContext: a.size("decode-context-parallel-size", "dcp-size"), DPAttention: a.Bool("enable-dp-attention"),
		}
		p.dataWithinTensor = p.DPAttention
		return p
	case TRTLLM:
		return Parallelism{
			Known: true, Tensor: a.size("tensor-parallel-size"), Pipeline: a.size("pipeline-parallel-size"),
			Expert: a.size("moe-expert-parallel-size"), DPAttention: a.Bool("enable-attention-dp"),
		}
	case Atom:
		return Parallelism{
			Known: true, Tensor: r.GPUs, DecodeContext: a.size("decode-context-parallel-size"),
			ExpertParallel: a.Bool("enable-expert-parallel"), DPAttention: a.Bool("enable-dp-attention"),
		}
	default:
		return Parallelism{Tensor: r.GPUs}
	}
}

// size reads a count of GPUs, cut to a range in which products of sizes cannot overflow.
func (a Args) size(names ...string) int { return min(max(a.Int(names...), 0), maxCount+1) }

// TP is a master entry's tp: the GPUs of one pipeline stage.
func (p Parallelism) TP() int {
	if p.dataWithinTensor {
		return max(p.Tensor, 1)
	}
	return max(p.Tensor, 1) * max(p.Data, 1)
}

// EP is a master entry's ep.
func (p Parallelism) EP() int {
	if p.ExpertParallel {
		return p.TP()
	}
	return max(p.Expert, 1)
}

// GPUs is the number that a worker with these settings uses.
func (p Parallelism) GPUs() int { return p.TP() * max(p.Pipeline, 1) * max(p.PrefillContext, 1) }
