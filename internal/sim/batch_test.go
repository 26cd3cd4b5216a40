package sim

import (
	"cmp"
	"testing"
	"time"
)

func testProfile(tp int) Profile {
	return Profile{Chip: Chips[0], TensorParallel: tp, Parameters: 12e9}
}

func testBatch(cfg Config, all ...*sequence) *batch {
	cfg.Profile, cfg.MaxSequences = cmp.Or(cfg.Profile, testProfile(1)), 1024
	cfg.MaxBatchedTokens = cmp.Or(cfg.MaxBatchedTokens, 8192)
	b := newBatch(cfg)
	for _, s := range all {
		b.add(s)
	}
	return b
}

// drain runs users requests that arrive together, and returns each user's speed
// and the throughput per chip, both in output tokens per second.
func drain(p Profile, users int) (speed, perChip float64) {
	const prompt, output = 512, 128
	b := testBatch(Config{Profile: p})
	for range users {
		b.add(&sequence{prompt: prompt, output: output})
	}
	var total time.Duration
	for !b.idle() {
		took, _ := b.step(time.Time{}, nil)
		total += took
	}
	speed = float64(output) / total.Seconds()
	return speed, speed * float64(users) / float64(p.TensorParallel)
}

func TestSpeedTradesAgainstThroughput(t *testing.T) {
	lastSpeed, lastPerChip := drain(testProfile(1), 1)
	for users := 2; users <= 256; users *= 2 {
		speed, perChip := drain(testProfile(1), users)
		if speed >= lastSpeed || perChip <= lastPerChip {
			t.Errorf("%d users: speed %.0f after %.0f, throughput %.0f after %.0f", users, speed, lastSpeed, perChip, lastPerChip)
		}
		lastSpeed, lastPerChip = speed, perChip
	}
}

func TestMoreChipsAreFasterAndLessEfficient(t *testing.T) {
	speed1, perChip1 := drain(testProfile(1), 16)
	speed4, perChip4 := drain(testProfile(4), 16)
	if speed4 <= speed1 || perChip4 >= perChip1 {
		t.Errorf("speed %.0f to %.0f, throughput per chip %.0f to %.0f", speed1, speed4, perChip1, perChip4)
	}
}

func TestLongContextSlowsDecoding(t *testing.T) {
	if p := testProfile(1); p.stepTime(32, 32*30000) < 2*p.stepTime(32, 32*100) {
		t.Error("a step over long contexts takes less than twice one over short contexts")
	}
}

func TestBatchIsContinuousAndBoundedByCache(t *testing.T) {
	short, long, queued := &sequence{prompt: 10, output: 2}, &sequence{prompt: 10, output: 9}, &sequence{prompt: 10, output: 2}
	b := testBatch(Config{CacheTokens: 35}, short, long, queued)
	b.step(time.Time{}, nil)
	b.step(time.Time{}, nil)
	if short.generated() != 2 || queued.generated() != 0 {
		t.Fatalf("after two steps the first has %d tokens and the third, which has no room, %d", short.generated(), queued.generated())
	}
	b.step(time.Time{}, nil)
	if long.generated() != 3 || queued.generated() != 1 {
		t.Errorf("the third did not join the running second: %d and %d tokens", long.generated(), queued.generated())
	}
}

func TestLongPromptsAreReadInChunks(t *testing.T) {
	s := &sequence{prompt: 250, output: 1}
	b := testBatch(Config{MaxBatchedTokens: 100}, s)
	for step, want := range []int{0, 0, 1} {
		if _, advanced := b.step(time.Time{}, nil); len(advanced) != want {
			t.Errorf("step %d gave %d tokens, want %d", step, len(advanced), want)
		}
	}
}
