package launch

import (
	"slices"
	"strings"
)

// What drivers, the kernel and engines print, in lower case. A message that a
// wrong flag can also cause, such as NCCL's, is in neither list.
var (
	machineSigns = []string{
		"uncorrectable ecc error", "uncorrectable nvlink error", "fallen off the bus", "gpu is lost",
		"busy or unavailable", "system not yet initialized", "driver/library version mismatch",
		"no space left on device", "disk quota exceeded", "stale file handle", "address already in use",
	}
	memorySigns = []string{"out of memory", "outofmemoryerror", "cublas_status_alloc_failed", "oom_kill", "oom-kill"}
)

// diagnose reads the end of a failed process's log for a known cause. Python
// prints several tracebacks after the cause, so it reads further back than Tail.
func (f *Fault) diagnose() {
	text := strings.ToLower(lastBytes(f.Log, 64<<10))
	shows := func(sign string) bool { return strings.Contains(text, sign) }
	f.OutOfMemory = slices.ContainsFunc(memorySigns, shows)
	f.Infrastructure = f.Infrastructure || !f.OutOfMemory && slices.ContainsFunc(machineSigns, shows)
}
