package guard

import (
	"slices"
	"strings"
)

func (g *Guard) noteRiskyGit(what string) {
	if g.NoteRiskyGit != nil {
		g.NoteRiskyGit(what)
	}
}

// gitRisk says what a subcommand of git would do that a person should see first, or returns "".
func gitRisk(verb string, args []string) string {
	operands := operandsOf(args)
	hasRefspec := func(sign string) bool {
		return slices.ContainsFunc(operands, func(operand string) bool { return strings.HasPrefix(operand, sign) })
	}
	switch {
	case verb == "push" && hasOption(args, "n --dry-run") && !hasOption(args, "o --push-option --no-dry-run"):
		return ""
	case verb == "push" && (hasOption(args, "f") || hasAbbreviation(args, "--force-with-lease", "--mirror") || hasRefspec("+")):
		return "force a push"
	case verb == "push" && (hasOption(args, "d") || hasAbbreviation(args, "--delete", "--prune") || hasRefspec(":")):
		return "delete a remote branch"
	case verb == "reset" && hasAbbreviation(args, "--hard"):
		return "reset hard"
	case verb == "config" && slices.ContainsFunc(operands[:max(len(operands)-1, 0)], isHooksPath):
		return "change git's hooks or settings"
	}
	return ""
}

func isHooksPath(setting string) bool { return strings.EqualFold(setting, "core.hooksPath") }

// hasAbbreviation reports whether one of some long options is given, whole or cut short as git allows.
func hasAbbreviation(args []string, options ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return len(name) > len("--") && slices.ContainsFunc(options, func(option string) bool { return strings.HasPrefix(option, name) })
	})
}

// isGitSetup takes a clean path, and reports whether git runs what that file holds or names.
func isGitSetup(file string) bool {
	_, inside, isInGit := strings.Cut(strings.ToLower(file), "/.git/")
	parts := strings.Split(inside, "/")
	isBranch := isOneOf(parts[0], "refs logs")
	return isInGit && !isBranch && (slices.Contains(parts, "hooks") || isOneOf(parts[len(parts)-1], "config config.worktree"))
}
