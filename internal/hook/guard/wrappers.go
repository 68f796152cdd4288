package guard

import (
	"slices"
	"strings"
)

// A wrapper is a program that runs the command after its own arguments.
type wrapper struct {
	valued   string // its options that take a value
	operands int    // how many come before the command
	script   string // its options whose value is shell code
	chdir    string // its options that set the working folder
	joins    bool   // it hands the command to a shell, as one string
}

const (
	dockerValued = "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network --platform --entrypoint -l --label -m --memory --cpus -h --hostname --add-host --cap-add"
	sshValued    = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w"
)

// wrappers is keyed by a program's name, with any subcommands.
var wrappers = map[string]wrapper{
	"builtin": {}, "busybox": {}, "command": {}, "nocorrect": {}, "noglob": {}, "nohup": {}, "setsid": {}, "unbuffer": {}, "chronic": {},
	"valgrind": {}, "fakeroot": {}, "bunx": {}, "pnpx": {}, "winpty": {}, "torsocks": {}, "proxychains": {valued: "-f"},
	"exec":       {valued: "-a"},
	"env":        {valued: "-u --unset -C --chdir -S --split-string -P", chdir: "-C --chdir"},
	"sudo":       {valued: "-u --user -g --group -C -D --chdir -h --host -p --prompt -R -r -t -T -U", chdir: "-D --chdir"},
	"doas":       {valued: "-u -C"},
	"su":         {valued: "-s --shell -g -G -c --command", script: "-c --command", operands: 1},
	"runuser":    {valued: "-u --user -s -g -G -c --command", script: "-c --command"},
	"time":       {valued: "-f --format -o --output"},
	"timeout":    {valued: "-s --signal -k --kill-after", operands: 1},
	"gtimeout":   {valued: "-s --signal -k --kill-after", operands: 1},
	"nice":       {valued: "-n --adjustment"},
	"ionice":     {valued: "-c --class -n --classdata"},
	"stdbuf":     {valued: "-i -o -e"},
	"caffeinate": {valued: "-t -w"},
	"arch":       {}, "gdb": {valued: "-ex -x"}, "sandbox-exec": {valued: "-f -n -p -D"},
	"chrt":        {operands: 1},
	"taskset":     {operands: 1},
	"chroot":      {operands: 1},
	"unshare":     {valued: "-S -G -R -w"},
	"nsenter":     {valued: "-t --target"},
	"systemd-run": {valued: "-u --unit -p --property -E --setenv"},
	"strace":      {valued: "-e -o -p -s -u -E -P"},
	"ltrace":      {valued: "-e -o -p -s -u"},
	"flock":       {valued: "-w --timeout -E -c --command", script: "-c --command", operands: 1},
	"script":      {valued: "-c --command", script: "-c --command", operands: 1},
	"watch":       {valued: "-n --interval", joins: true},
	"ssh":         {valued: sshValued, operands: 1, joins: true},
	"xargs":       {valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s"},
	"parallel":    {valued: "-j --jobs -n -N -a", joins: true},
	"npx":         {valued: "-p --package -c --call", script: "-c --call"},
	"npm exec":    {valued: "--package -c --call -w --workspace", script: "-c --call"},
	"pnpm exec":   {}, "pnpm dlx": {}, "yarn exec": {}, "yarn dlx": {}, "bundle exec": {}, "poetry run": {}, "pipenv run": {}, "pipx run": {},
	"uv run":                {valued: "--with --python -p --project --package --extra --group --env-file --directory", chdir: "--directory"},
	"uvx":                   {valued: "--with --from --python -p"},
	"conda run":             {valued: "-n --name -p --prefix"},
	"direnv exec":           {operands: 1},
	"go run":                {valued: "-tags -ldflags -gcflags -mod -modfile -C -exec"},
	"go tool":               {},
	"git bisect run":        {},
	"git submodule foreach": {joins: true},
	"docker exec":           {valued: dockerValued, operands: 1},
	"docker run":            {valued: dockerValued, operands: 1},
	"docker compose exec":   {valued: dockerValued, operands: 1},
	"docker compose run":    {valued: dockerValued, operands: 1},
	"podman exec":           {valued: dockerValued, operands: 1},
	"podman run":            {valued: dockerValued, operands: 1},
	"kubectl exec":          {valued: "-c --container -n --namespace --context", operands: 1},
}

// unwrap follows a program that runs another.
func (sh *shell) unwrap(name string, args []string, input string) (output string, wraps bool) {
	if among(name, shells) {
		sh.apart(func() { output = sh.subshell(args, input) })
		return output, true
	}
	w, wraps := wrappers[name]
	for key, i := name, 0; !wraps && i < min(2, len(args)); i++ {
		key += " " + args[i]
		if w, wraps = wrappers[key]; wraps {
			args = args[i+1:]
		}
	}
	if !wraps {
		return "", false
	}
	own, command := w.split(args)
	switch {
	case name == "command" && hasOption(own, "v V"):
		return sh.builtin("which", command, input)
	case name == "command" || name == "builtin":
		return sh.run(command, input), true
	}
	sh.checkOperands(name, own)
	sh.followEmbedded(name, own, "")
	sh.apart(func() { output = sh.runWrapped(name, w, own, command, input) })
	return output, true
}

// split parts a wrapper's own arguments from the command that it runs.
func (w wrapper) split(args []string) (own, command []string) {
	i := 0
	for operands := w.operands; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--" && operands == 0:
			return args[:i], args[i+1:]
		case w.takesValue(arg):
			i++
		case strings.HasPrefix(arg, "-"):
		case operands > 0:
			operands--
		default:
			return args[:i], args[i:]
		}
	}
	return args, nil
}

// takesValue reports whether the next argument is this option's value. In a group such as -Eu, that is so for the last letter.
func (w wrapper) takesValue(arg string) bool {
	if among(arg, w.valued) {
		return true
	}
	for i := 1; isOption(arg) && arg[1] != '-' && i < len(arg); i++ {
		if among("-"+arg[i:i+1], w.valued) {
			return i == len(arg)-1
		}
	}
	return false
}

func (sh *shell) runWrapped(name string, w wrapper, own, command []string, input string) string {
	for _, dir := range valuesOf(own, w.chdir) {
		sh.changeDir([]string{dir})
	}
	for i := range own[:max(0, len(own)-1)] {
		if last := "-" + own[i][max(0, len(own[i])-1):]; w.takesValue(own[i]) && own[i][1] != '-' && among(last, w.script) {
			own = append(slices.Clip(own), last, own[i+1])
		}
	}
	for _, code := range valuesOf(own, w.script) {
		sh.source(code, input)
	}
	command = sh.exportAll(command)
	switch name {
	case "env":
		if split := valuesOf(own, "-S --split-string"); len(split) > 0 {
			return sh.source("env "+strings.Join(append(split, command...), " "), input)
		}
		if len(command) == 0 && !hasOption(own, "i") {
			sh.printVariables(nil)
		}
	case "xargs":
		return sh.xargs(own, command, input)
	case "parallel":
		command = slices.DeleteFunc(slices.Concat(command, strings.Fields(input)), func(arg string) bool { return arg == ":::" })
	case "sudo", "su":
		if len(command) == 0 && input != "" {
			return sh.source(input, unknown)
		}
	}
	if w.joins {
		return sh.source(strings.Join(command, " "), input)
	}
	return either(unknown, sh.run(command, input))
}

func (sh *shell) xargs(own, command []string, input string) string {
	if len(command) == 0 {
		return input
	}
	if hasOption(own, "a --arg-file") || input == "" {
		input = unknown
	}
	marks := valuesOf(own, "-I --replace")
	if len(marks) == 0 && !slices.Contains(own, "-i") {
		return sh.run(slices.Concat(command, strings.Fields(input)), "")
	}
	for line := range strings.Lines(input) {
		sh.run(replaceAll(command, append(marks, "{}")[0], strings.TrimSpace(line)), "")
	}
	return unknown
}

func replaceAll(args []string, mark, text string) []string {
	replaced := make([]string, len(args))
	for i, arg := range args {
		replaced[i] = strings.ReplaceAll(arg, mark, text)
	}
	return replaced
}
