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
	viaShell string // its options, as hasOption takes them, with which a shell may read the command again
	joins    bool   // it hands the command to a shell, as one string
	opens    bool   // without a command it opens a shell, which reads its input
}

const (
	dockerValued = "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network --platform --entrypoint -l --label -m --memory --cpus -h --hostname --add-host --cap-add"
	sshValued    = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w"
)

// wrappers is keyed by a program's name, with any subcommands.
var wrappers = map[string]wrapper{
	"builtin":     {},
	"busybox":     {},
	"command":     {},
	"nocorrect":   {},
	"noglob":      {},
	"nohup":       {},
	"setsid":      {},
	"unbuffer":    {},
	"chronic":     {},
	"valgrind":    {},
	"eatmydata":   {},
	"rlwrap":      {},
	"firejail":    {},
	"prlimit":     {},
	"numactl":     {},
	"setpriv":     {},
	"xvfb-run":    {valued: "-n -s -f -e"},
	"sshpass":     {valued: "-p -f -d -P"},
	"bunx":        {},
	"pnpx":        {},
	"winpty":      {},
	"torsocks":    {},
	"proxychains": {valued: "-f"},
	"exec":        {valued: "-a"},
	"env":         {valued: "-u --unset -C --chdir -S --split-string -P", chdir: "-C --chdir"},
	"sudo": {
		valued:   "-u --user -g --group -C -D --chdir -h --host -p --prompt -R -r -t -T -U",
		chdir:    "-D --chdir",
		viaShell: "s i --shell --login",
		opens:    true,
	},
	"run0":         {valued: "-u --user -g --group -D --chdir", chdir: "-D --chdir", opens: true},
	"pkexec":       {valued: "--user", opens: true},
	"fakeroot":     {opens: true},
	"newgrp":       {operands: 1, opens: true},
	"sg":           {operands: 1, joins: true, opens: true},
	"doas":         {valued: "-u -C", opens: true},
	"su":           {valued: "-s --shell -g -G -c --command", script: "-c --command", operands: 1, opens: true},
	"runuser":      {valued: "-u --user -s -g -G -c --command", script: "-c --command", opens: true},
	"time":         {valued: "-f --format -o --output"},
	"timeout":      {valued: "-s --signal -k --kill-after", operands: 1},
	"gtimeout":     {valued: "-s --signal -k --kill-after", operands: 1},
	"nice":         {valued: "-n --adjustment"},
	"ionice":       {valued: "-c --class -n --classdata"},
	"stdbuf":       {valued: "-i -o -e"},
	"caffeinate":   {valued: "-t -w"},
	"arch":         {},
	"gdb":          {valued: "-ex -x"},
	"sandbox-exec": {valued: "-f -n -p -D"},
	"chrt":         {operands: 1},
	"taskset":      {operands: 1},
	"chroot":       {operands: 1, opens: true},
	"unshare":      {valued: "-S -G -R -w", opens: true},
	"nsenter":      {valued: "-t --target", opens: true},
	"systemd-run":  {valued: "-u --unit -p --property -E --setenv"},
	"strace":       {valued: "-e -o -p -s -u -E -P"},
	"ltrace":       {valued: "-e -o -p -s -u"},
	"flock":        {valued: "-w --timeout -E -c --command", script: "-c --command", operands: 1},
	"script":       {valued: "-c --command", script: "-c --command", operands: 1, opens: true},
	"watch":        {valued: "-n --interval", joins: true},
	"ssh":          {valued: sshValued, operands: 1, joins: true, opens: true},
	"xargs":        {valued: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s"},
	"parallel":     {valued: "-j --jobs -n -N -a", joins: true},
	"npx":          {valued: "-p --package -c --call", script: "-c --call"},
	"npm exec":     {valued: "--package -c --call -w --workspace", script: "-c --call"},
	"pnpm exec":    {},
	"pnpm dlx":     {},
	"yarn exec":    {},
	"yarn dlx":     {},
	"bundle exec":  {},
	"poetry run":   {},
	"pipenv run":   {},
	"pipx run":     {},
	"uv run": {
		valued: "--with --python -p --project --package --extra --group --env-file --directory",
		chdir:  "--directory",
	},
	"uvx":                   {valued: "--with --from --python -p"},
	"conda run":             {valued: "-n --name -p --prefix"},
	"direnv exec":           {operands: 1},
	"go run":                {valued: "-tags -ldflags -gcflags -mod -modfile -C -exec"},
	"asdf exec":             {},
	"pyenv exec":            {},
	"rbenv exec":            {},
	"npm x":                 {},
	"bun x":                 {},
	"docker container exec": {valued: dockerValued, operands: 1},
	"docker container run":  {valued: dockerValued, operands: 1},
	"docker-compose exec":   {valued: dockerValued, operands: 1},
	"docker-compose run":    {valued: dockerValued, operands: 1},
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
	w, rest, wraps := wrapperOf(name, args)
	if !wraps {
		return "", false
	}
	own, command := w.split(rest)
	switch at := slices.Index(rest, "--"); {
	case name == "kubectl" && at >= 0: // whichever options it has
		own, command = rest[:at], rest[at+1:]
	case name == "command" && hasOption(own, "v V"):
		return sh.builtin("which", command, input)
	case name == "command" || name == "builtin":
		return sh.run(command, input), true
	case name == "runuser" && !hasOption(own, "u --user"): // then it is su
		return sh.unwrap("su", args, input)
	case name == "sudo" && hasOption(withoutOptions(own, w.valued), "e --edit"):
		return sh.program("sudoedit", command, input), true
	}
	sh.program(name, slices.Concat(args[:len(args)-len(rest)], own), "")
	sh.apart(func() { output = sh.runWrapped(name, w, own, command, input) })
	return output, true
}

// wrapperOf finds a program's entry, past any options between its subcommands, and returns the arguments after those.
func wrapperOf(name string, args []string) (w wrapper, rest []string, wraps bool) {
	w, wraps = wrappers[name]
	for key, i := name, 0; !wraps && i < len(args); i++ {
		longer := key + " " + args[i]
		w, wraps = wrappers[longer]
		switch {
		case wraps:
			return w, args[i+1:], true
		case among(key+"/"+args[i], "git/bisect git/submodule docker/compose docker/container"):
			key = longer
		case !isOption(args[i]) && (i == 0 || !isOption(args[i-1]) || strings.Contains(args[i-1], "=")):
			return w, nil, false
		}
	}
	return w, args, wraps
}

// split parts a wrapper's own arguments from the command that it runs.
func (w wrapper) split(args []string) (own, command []string) {
	i := 0
	for operands := w.operands; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--" && operands == 0:
			return args[:i], args[i+1:]
		case takesValue(arg, w.valued):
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

func (sh *shell) runWrapped(name string, w wrapper, own, command []string, input string) string {
	sh.changeDirs(valuesOf(own, w.chdir))
	scripts := groupedValuesOf(own, w.script, w.valued)
	for _, code := range scripts {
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
	}
	switch line := strings.Join(command, " "); {
	case len(command) == 0 && len(scripts) == 0 && w.opens:
		return either(unknown, sh.source(input, unknown))
	case w.joins:
		return sh.source(line, input)
	case hasOption(own, w.viaShell), len(command) > 0 && strings.ContainsAny(command[0], " \t\n;&|"): // that is no program's name
		sh.tolerantly(func() { sh.source(line, input) })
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
	lines := strings.Split(strings.TrimSpace(input), "\n")
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	sh.runOnEach(command, lines, append(marks, "{}")[0])
	return unknown
}
