package deploy

import "testing"

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func sample(t *testing.T, d *Deployment) *Bound {
	t.Helper()
	bound, err := d.Sample("")
	must(t, err)
	return bound
}
