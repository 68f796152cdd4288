package rules

import (
	"fmt"
	"regexp"
	"sync"
)

// The names of variables that hold credentials, and of those that say what a process runs or where it connects.
var (
	credentialVariable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)(token|key|secret|password|authorization|cookie|headers?|_pat|_auth)$`)
	})
	steeringVariable = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^(LD_|DYLD_|GIT_|PERL5|PYTHON|SSL_CERT_)|^(ENV|IFS|PS4|ZDOTDIR|RUBYLIB|LESSOPEN|VISUAL|BROWSER)$|` +
			`(CA_BUNDLE|CA_CERTS|PATH|HOME|SHELL|_ENV|OPTS?|OPTIONS|FLAGS|COMMAND|ASKPASS|EDITOR|PAGER|PROXY|HOST)$`)
	})
)

// CheckVariable keeps a merge from running code in an operator's program, as a
// format for BASH_ENV would, or from sending its calls elsewhere, as one for HTTPS_PROXY would.
func (inject Injection) CheckVariable() error {
	switch {
	case inject.Env == "" || credentialVariable().MatchString(inject.Env):
		return nil
	case steeringVariable().MatchString(inject.Env):
		return fmt.Errorf(
			"the variable %s steers a program, so policy may not set it; inject the one from which the program reads its credential",
			inject.Env,
		)
	case inject.Format != "" && inject.Format != "{secret}":
		return fmt.Errorf(
			"%s is not named as a credential is, like API_TOKEN, so it takes no `format`; keep its whole value in the secret",
			inject.Env,
		)
	}
	return nil
}
