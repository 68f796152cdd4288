package main

import (
	"bufio"
	"context"
	"strings"

	"github.com/scopememory/scopememory/internal/ops/reviewing"
	"github.com/scopememory/scopememory/rules"
)

// confirmApproval shows a person at a terminal what they have not read yet, and asks. It binds the request to what it showed.
func (c *cli) confirmApproval(ctx context.Context, request *reviewing.ApproveRequest) error {
	if _, isTerminal := terminalOf(c.stdin); !isTerminal || request.Ruling.Head != "" {
		return nil
	}
	preview, err := reviewing.PreviewApproval.Do(ctx, c.client(), *request)
	if err != nil {
		return err
	}
	request.Ruling.Seen = preview.Seen
	if preview.Shown {
		return nil
	}
	printReview(c.err, preview.Review)
	c.err.paragraph()
	agreed, err := c.ask(ctx, "Approve this?")
	if err == nil && !agreed {
		return rules.Refusef("%s is not approved", request.Branch)
	}
	return err
}

// ask puts a question on the terminal. Only a yes is a yes.
func (c *cli) ask(ctx context.Context, question string) (agreed bool, err error) {
	c.err.write(question + " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(c.stdin).ReadString('\n') // the end of input is a no
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes", nil
	case <-ctx.Done():
		c.err.write("\n")
		return false, ctx.Err()
	}
}
