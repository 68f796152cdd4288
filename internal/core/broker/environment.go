package broker

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules/secrets"
)

// Environment is the daemon's environment, in the form of [os.Environ].
type Environment []string

// Get returns the value of a variable, or "".
func (e Environment) Get(name string) string {
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

func (e Environment) secret(name string) (string, error) {
	if !strings.HasPrefix(name, secrets.VariablePrefix) {
		return "", fmt.Errorf("a reference may only name a variable that starts with %s", secrets.VariablePrefix)
	}
	value := strings.TrimSpace(e.Get(name))
	if value == "" {
		return "", fmt.Errorf("%s is not set; set it where `smctl serve` runs, and restart that", name)
	}
	return value, nil
}

func (e Environment) values() []string {
	var values []string
	for _, entry := range e {
		if name, value, _ := strings.Cut(entry, "="); secrets.IsDaemonVariable(name) {
			values = append(values, strings.TrimSpace(value))
		}
	}
	return values
}

// ClearEnvironment unsets the variables that a broker has read, so that no
// program that this process starts, such as git, inherits them.
func ClearEnvironment() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, secrets.VariablePrefix) || name == serviceAccountVariable {
			_ = os.Unsetenv(name) // it fails only on a name that could not have been set
		}
	}
}
