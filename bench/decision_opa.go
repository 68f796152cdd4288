package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/bench/peer"
	"github.com/scopememory/scopememory/internal/workload"
	"github.com/scopememory/scopememory/rules"
)

func init() { register("opa", benchOPA) }

// opaSample is how many of the first calls OPA takes.
const opaSample = 100_000

// opaJob is the input of the program in the folder opa.
type opaJob struct {
	Data      opaData         `json:"data"`
	Questions []peer.Question `json:"questions"`
}

type opaData struct {
	*rules.Policy
	AmountLimit int
	Classes     map[string]map[string]string // of credentials, by team and server
}

// benchOPA puts to OPA the questions that cedar-go gets, and holds it to the same answers.
func benchOPA(ctx context.Context, env *environment) ([]row, error) {
	run, err := newDecisionRun(env.Workload)
	if err != nil {
		return nil, err
	}
	var asked []peer.Question
	calls := min(len(run.calls), opaSample)
	if err := run.eachQuestion(calls, func(q *peer.Question) { asked = append(asked, *q) }); err != nil {
		return nil, err
	}
	answers, cpu, err := askOPA(ctx, run.engine.Policy, asked)
	if err != nil {
		return nil, err
	}
	next := -1
	if _, err := run.decideWithPeer(func(*peer.Question) rules.Rank { next++; return answers[next] }, calls); err != nil {
		return nil, err
	}
	return []row{{Work: "Decision with proof", Ours: run.ours, Peer: took(cpu / time.Duration(calls)), PeerName: "OPA",
		Note: fmt.Sprintf("OPA runs a prepared query on parsed inputs, for the first %d calls; all verdicts agree", calls)}}, nil
}

func askOPA(ctx context.Context, policy *rules.Policy, asked []peer.Question) ([]rules.Rank, time.Duration, error) {
	job := opaJob{opaData{Policy: policy, AmountLimit: workload.AmountLimit, Classes: map[string]map[string]string{}}, asked}
	for _, credential := range policy.Credentials {
		if job.Data.Classes[credential.Team] == nil {
			job.Data.Classes[credential.Team] = map[string]string{}
		}
		job.Data.Classes[credential.Team][credential.Server] = credential.Class
	}
	input, err := json.Marshal(job)
	if err != nil {
		return nil, 0, err
	}
	command := exec.CommandContext(ctx, "go", "run", "-C", "opa", ".")
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	if err != nil {
		return nil, 0, fmt.Errorf("running the program in bench/opa: %w", err)
	}
	var result struct {
		Answers []rules.Rank `json:"answers"`
		CPU     int64        `json:"cpu"`
	}
	if err := json.Unmarshal(output, &result); err != nil {
		return nil, 0, err
	}
	if len(result.Answers) != len(asked) {
		return nil, 0, fmt.Errorf("OPA gave %d answers to %d questions", len(result.Answers), len(asked))
	}
	return result.Answers, time.Duration(result.CPU), nil
}
