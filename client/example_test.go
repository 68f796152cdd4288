package client_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/client/memory"
)

// An agent asks before a call and, if a person is needed, waits and asks again.
func ExampleClient_Authorize() {
	ctx, agent := context.Background(), client.FromEnv()
	call := &client.AuthorizeBody{Tool: "slack.search_messages", Arguments: []byte(`{"channel":"sales-accounts"}`)}

	reply, err := agent.Authorize(ctx, call)
	if err != nil {
		log.Fatal(err)
	}
	if reply.Request != nil {
		if _, err := agent.Request(ctx, reply.Request.ID, time.Minute); err != nil {
			log.Fatal(err)
		}
		reply, err = agent.Authorize(ctx, call)
		if err != nil {
			log.Fatal(err)
		}
	}
	if !reply.Decision.Runs() {
		log.Fatal(reply.Message)
	}
	fmt.Println("make the call; its proof is", reply.Proof)
}

// A service with the scope audit:read reads all of its team's decisions.
func ExampleClient_Decisions() {
	auditor := &client.Client{URL: "http://127.0.0.1:7420", Token: os.Getenv("AUDIT_KEY")}
	var filter client.DecisionFilter
	for {
		page, err := auditor.Decisions(context.Background(), filter)
		if err != nil {
			log.Fatal(err)
		}
		for _, entry := range page.Decisions {
			fmt.Println(entry.At, entry.User, entry.Tool, entry.Outcome)
		}
		if !page.More {
			return
		}
		filter.After = page.Next
	}
}

func ExampleClient_Recall() {
	found, err := client.FromEnv().Recall(context.Background(), memory.Query{Query: "Acme renewal", Kind: memory.Gotcha})
	if err != nil {
		log.Fatal(err)
	}
	for _, result := range found.Results {
		fmt.Printf("%s wrote %q\n", result.Author, result.Text)
	}
}
