package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// replayGrowth runs the whole command on two repositories, of which the second has ten times the history.
func replayGrowth(ctx context.Context, short, long repoFolder) ([]row, error) {
	var times, peaks [2]figure
	for i, r := range []repoFolder{short, long} {
		var err error
		if times[i], peaks[i], err = timeAndPeak(
			exec.CommandContext(ctx, "../bin/smctl", "--repo", string(r), "replay", "rule", "--coverage", "--json"),
		); err != nil {
			return nil, fmt.Errorf("smctl replay: %w", err)
		}
	}
	const tenth = "a tenth of it"
	return []row{
		{Work: "Ten times the history: time", Ours: times[1], Peer: times[0], PeerName: tenth, AtMost: 11,
			Note: "the whole `smctl replay --coverage` of the rule change, from its start"},
		{Work: "Ten times the history: peak memory", Ours: peaks[1], Peer: peaks[0], PeerName: tenth, AtMost: 1.5},
	}, nil
}

// timeAndPeak runs a command and watches its peak resident memory in Linux's /proc.
// The peak that wait(2) reports would be this program's own, which a child inherits.
func timeAndPeak(cmd *exec.Cmd) (elapsed, peak figure, err error) {
	cmd.Stderr = os.Stderr
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return elapsed, peak, err
	}
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for kilobytes := 0.0; ; {
		select {
		case err := <-ended:
			return took(time.Since(start)), amount(kilobytes/1024, "MiB"), err
		case <-time.After(10 * time.Millisecond):
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)) // it is gone once the command ends
			if _, line, found := strings.Cut(string(status), "VmHWM:"); found {
				_, _ = fmt.Sscan(line, &kilobytes)
			}
		}
	}
}
