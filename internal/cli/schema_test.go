package cli

import "testing"

func TestSchemaSaysWhichThereAre(t *testing.T) {
	invoke(t, "schema").expect(t, exitUsage, "masters, recipe, runners")
	invoke(t, "schema", "master").expect(t, exitUsage, "masters, recipe, runners")
}
