package bench

import (
	"context"
	"fmt"
	"sync"
	"time"

	"infersweep/internal/load"
)

// undoTimeout bounds a call that puts a server back as it was, which is made
// even after an interrupt.
const undoTimeout = 10 * time.Second

// startProfile starts the server's profiler if that is wanted, and returns what stops it.
func (p *Point) startProfile(ctx context.Context) (stop func()) {
	if !p.config.Profile {
		return func() {}
	}
	body := p.completion(p.prompts.Request(0)).AppendBody(nil)
	withSteps := fmt.Appendf(nil, `%s,"num_steps":1,"merge_profiles":true,"profile_by_stage":true}`, body[:len(body)-1])
	if err := p.client.Post(ctx, "/start_profile", withSteps); err != nil {
		p.config.logf("The profiler did not start: %v", err)
	}
	return func() {
		// Writing a trace can take minutes, so only an interrupted run limits the wait.
		if ctx.Err() != nil {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
			defer cancel()
		}
		if err := p.client.Post(ctx, "/stop_profile", body); err != nil {
			p.config.logf("The profiler did not stop: %v", err)
		}
	}
}

// startSlowDown slows the workers until its time is up or stop is called.
func (p *Point) startSlowDown(ctx context.Context) (stop func()) {
	slow := p.config.SlowDown
	p.setForwardSleep(ctx, fmt.Sprint(slow.Sleep.Seconds()))
	restore := sync.OnceFunc(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoTimeout)
		defer cancel()
		p.setForwardSleep(ctx, "null")
	})
	timer := time.AfterFunc(slow.For, restore)
	return func() {
		timer.Stop()
		restore()
	}
}

func (p *Point) setForwardSleep(ctx context.Context, seconds string) {
	for _, url := range p.config.SlowDown.Servers {
		worker := p.config.Server
		worker.URL = url
		client, err := load.NewClient(worker)
		if err == nil {
			err = client.Post(ctx, "/slow_down", []byte(`{"forward_sleep_time":`+seconds+`}`))
			client.Close()
		}
		if err != nil {
			p.config.logf("A worker's /slow_down was not set to %s: %v", seconds, err)
		}
	}
}
