package broker

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// A Secret is a credential's value, and where it goes. No way of printing or encoding it shows the value.
type Secret struct {
	// Credential is its name in the policy.
	Credential string
	// Exactly one of Header and Env is set.
	Header, Env string

	reveal func() string
}

// Reveal returns the text to inject.
func (s *Secret) Reveal() string { return s.reveal() }

// The names of variables that hold credentials, and of those that say what a process runs or where it connects.
var (
	credentialVariable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(token|key|secret|password|authorization|cookie|headers?|_pat|_auth)$`)
	})
	steeringVariable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(LD_|DYLD_|GIT_|PERL5|PYTHON)|^(ENV|IFS)$|(PATH|HOME|SHELL|_ENV|OPTS?|OPTIONS|FLAGS|COMMAND|ASKPASS|EDITOR|PAGER|PROXY|HOST)$`)
	})
)

// checkInjection keeps a merge from running code in an operator's program, as a
// format for BASH_ENV would, or from sending its calls elsewhere, as one for HTTPS_PROXY would.
func checkInjection(inject rules.Injection) error {
	switch {
	case inject.Env == "" || credentialVariable().MatchString(inject.Env):
		return nil
	case steeringVariable().MatchString(inject.Env):
		return fmt.Errorf("the variable %s steers a program, so policy may not set it; inject the one from which the program reads its credential", inject.Env)
	case inject.Format != "" && inject.Format != "{secret}":
		return fmt.Errorf("%s is not named as a credential is, like API_TOKEN, so it takes no `format`; keep its whole value in the secret", inject.Env)
	}
	return nil
}

func checkFits(value string, inject rules.Injection) error {
	switch {
	case len(value) < secrets.MinValueBytes:
		return fmt.Errorf("its value has fewer than %d bytes, too few to be scrubbed from replies", secrets.MinValueBytes)
	case strings.Contains(value, "\x00"), inject.Header != "" && strings.ContainsAny(value, "\r\n"):
		return errors.New("its value holds a line break or a NUL, which cannot be injected there")
	}
	return nil
}
