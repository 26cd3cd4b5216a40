package node

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestChip(t *testing.T) {
	for name, want := range map[string]string{
		"NVIDIA H100 80GB HBM3": "h100", "NVIDIA A100-SXM4-80GB": "a100", "NVIDIA GB300": "gb300", "NVIDIA L40S": "l40s",
		"AMD Instinct MI355X": "mi355x", "b200-east_2": "b200", "NVIDIA RTX PRO 6000 Blackwell Server Edition": "rtx6000pro",
	} {
		if got, known := Chip(name); got != want || !known {
			t.Errorf("Chip(%q) = %q, %v; want %q", name, got, known, want)
		}
	}
	if got, known := Chip("NVIDIA GeForce RTX 4090"); got != "rtx4090" || known {
		t.Errorf("a desktop card gives %q, %v", got, known)
	}
}

func TestListGPUsFollowsTheMask(t *testing.T) {
	dir := t.TempDir()
	script := "#!/bin/sh\necho 'index, uuid, name'; echo '0, GPU-a, NVIDIA H100'; echo '1, GPU-b, NVIDIA L4'\n"
	if err := os.WriteFile(filepath.Join(dir, "nvidia-smi"), []byte(script), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	for mask, want := range map[string][]string{"": {"NVIDIA H100", "NVIDIA L4"}, "1": {"NVIDIA L4"}, "GPU-a": {"NVIDIA H100"}} {
		if got := listGPUs(t.Context(), strings.Fields(mask)); !slices.Equal(got, want) {
			t.Errorf("mask %q gives %q, want %q", mask, got, want)
		}
	}
}

func TestAPortIsTakenByAServerOrByAnotherJob(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := server.Addr().(*net.TCPAddr).Port
	if _, err := reserve(port, false); err == nil {
		t.Fatal("reserved a port that a server holds")
	}
	server.Close()
	hold, err := reserve(port, false)
	if err != nil {
		t.Fatal(err)
	}
	defer hold.Close()
	if _, err := reserve(port, false); err == nil {
		t.Error("reserved a port twice")
	}
}

func TestWeightsAreLookedFor(t *testing.T) {
	dir := t.TempDir()
	for _, step := range []struct{ want, then string }{{"no config.json", "config.json"}, {"no weights", "a.safetensors"}} {
		if err := checkWeights(dir); err == nil || !strings.Contains(err.Error(), step.want) {
			t.Errorf("got %v, want %q", err, step.want)
		}
		if err := os.WriteFile(filepath.Join(dir, step.then), nil, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := checkWeights(dir); err != nil {
		t.Error(err)
	}
}
