package guard

import (
	"slices"
	"strings"
)

// A wrapper is a program that runs the command after its own arguments.
type wrapper struct {
	valueOptions  string // its options that take a value
	operands      int    // how many come before the command
	codeOptions   string // its options whose value is shell code
	dirOptions    string // its options that set the working folder
	shellOptions  string // its options, as hasOption takes them, with which a shell may read the command again
	passesToShell bool   // it hands the command to a shell, as one string
	opensShell    bool   // without a command it opens a shell, which reads its input
}

const (
	dockerValued = "-e --env --env-file -u --user -w --workdir -v --volume --mount -p --publish --name --network --platform " +
		"--entrypoint -l --label -m --memory --cpus -h --hostname --add-host --cap-add"
	sshValued = "-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -R -S -W -w"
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
	"xvfb-run":    {valueOptions: "-n -s -f -e"},
	"sshpass":     {valueOptions: "-p -f -d -P"},
	"bunx":        {},
	"pnpx":        {},
	"winpty":      {},
	"torsocks":    {},
	"proxychains": {valueOptions: "-f"},
	"exec":        {valueOptions: "-a"},
	"env":         {valueOptions: "-u --unset -C --chdir -S --split-string -P", dirOptions: "-C --chdir"},
	"sudo": {
		valueOptions: "-u --user -g --group -C -D --chdir -h --host -p --prompt -R -r -t -T -U",
		dirOptions:   "-D --chdir",
		shellOptions: "s i --shell --login",
		opensShell:   true,
	},
	"run0":         {valueOptions: "-u --user -g --group -D --chdir", dirOptions: "-D --chdir", opensShell: true},
	"pkexec":       {valueOptions: "--user", opensShell: true},
	"fakeroot":     {opensShell: true},
	"newgrp":       {operands: 1, opensShell: true},
	"sg":           {operands: 1, passesToShell: true, opensShell: true},
	"doas":         {valueOptions: "-u -C", opensShell: true},
	"su":           {valueOptions: "-s --shell -g -G -c --command", codeOptions: "-c --command", operands: 1, opensShell: true},
	"runuser":      {valueOptions: "-u --user -s -g -G -c --command", codeOptions: "-c --command", opensShell: true},
	"time":         {valueOptions: "-f --format -o --output"},
	"timeout":      {valueOptions: "-s --signal -k --kill-after", operands: 1},
	"gtimeout":     {valueOptions: "-s --signal -k --kill-after", operands: 1},
	"nice":         {valueOptions: "-n --adjustment"},
	"ionice":       {valueOptions: "-c --class -n --classdata"},
	"stdbuf":       {valueOptions: "-i -o -e"},
	"caffeinate":   {valueOptions: "-t -w"},
	"arch":         {},
	"gdb":          {valueOptions: "-ex -x"},
	"sandbox-exec": {valueOptions: "-f -n -p -D"},
	"chrt":         {operands: 1},
	"taskset":      {operands: 1},
	"chroot":       {operands: 1, opensShell: true},
	"unshare":      {valueOptions: "-S -G -R -w", opensShell: true},
	"nsenter":      {valueOptions: "-t --target", opensShell: true},
	"systemd-run":  {valueOptions: "-u --unit -p --property -E --setenv"},
	"strace":       {valueOptions: "-e -o -p -s -u -E -P"},
	"ltrace":       {valueOptions: "-e -o -p -s -u"},
	"flock":        {valueOptions: "-w --timeout -E -c --command", codeOptions: "-c --command", operands: 1},
	"script":       {valueOptions: "-c --command", codeOptions: "-c --command", operands: 1, opensShell: true},
	"watch":        {valueOptions: "-n --interval", passesToShell: true},
	"ssh":          {valueOptions: sshValued, operands: 1, passesToShell: true, opensShell: true},
	"xargs":        {valueOptions: "-a --arg-file -d --delimiter -E -I -L -n --max-args -P --max-procs -s"},
	"parallel":     {valueOptions: "-j --jobs -n -N -a", passesToShell: true},
	"npx":          {valueOptions: "-p --package -c --call", codeOptions: "-c --call"},
	"npm exec":     {valueOptions: "--package -c --call -w --workspace", codeOptions: "-c --call"},
	"pnpm exec":    {},
	"pnpm dlx":     {},
	"yarn exec":    {},
	"yarn dlx":     {},
	"bundle exec":  {},
	"poetry run":   {},
	"pipenv run":   {},
	"pipx run":     {},
	"uv run": {
		valueOptions: "--with --python -p --project --package --extra --group --env-file --directory",
		dirOptions:   "--directory",
	},
	"uvx":                   {valueOptions: "--with --from --python -p"},
	"conda run":             {valueOptions: "-n --name -p --prefix"},
	"direnv exec":           {operands: 1},
	"go run":                {valueOptions: "-tags -ldflags -gcflags -mod -modfile -C -exec"},
	"asdf exec":             {},
	"pyenv exec":            {},
	"rbenv exec":            {},
	"npm x":                 {},
	"bun x":                 {},
	"docker container exec": {valueOptions: dockerValued, operands: 1},
	"docker container run":  {valueOptions: dockerValued, operands: 1},
	"docker-compose exec":   {valueOptions: dockerValued, operands: 1},
	"docker-compose run":    {valueOptions: dockerValued, operands: 1},
	"go tool":               {},
	"git bisect run":        {},
	"git submodule foreach": {passesToShell: true},
	"docker exec":           {valueOptions: dockerValued, operands: 1},
	"docker run":            {valueOptions: dockerValued, operands: 1},
	"docker compose exec":   {valueOptions: dockerValued, operands: 1},
	"docker compose run":    {valueOptions: dockerValued, operands: 1},
	"podman exec":           {valueOptions: dockerValued, operands: 1},
	"podman run":            {valueOptions: dockerValued, operands: 1},
	"kubectl exec":          {valueOptions: "-c --container -n --namespace --context", operands: 1},
}

// followWrapper follows a program that runs another.
func (sh *shell) followWrapper(name string, args []string, input string) (output string, wraps bool) {
	if isOneOf(name, shells) {
		sh.inSubscope(func() { output = sh.followShell(args, input) })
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
		return sh.followWrapper("su", args, input)
	case name == "sudo" && hasOption(withoutOptions(own, w.valueOptions), "e --edit"):
		return sh.program("sudoedit", command, input), true
	}
	sh.program(name, slices.Concat(args[:len(args)-len(rest)], own), "")
	sh.inSubscope(func() { output = sh.runWrapped(name, w, own, command, input) })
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
		case isOneOf(key+"/"+args[i], "git/bisect git/submodule docker/compose docker/container"):
			key = longer
		case !isOption(args[i]) && (i == 0 || !isOption(args[i-1]) || strings.Contains(args[i-1], "=")):
			return w, nil, false
		}
	}
	return w, args, wraps
}

// split separates a wrapper's own arguments from the command that it runs.
func (w wrapper) split(args []string) (own, command []string) {
	i := 0
	for operands := w.operands; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--" && operands == 0:
			return args[:i], args[i+1:]
		case takesValue(arg, w.valueOptions):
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
	sh.changeDirs(valuesOf(own, w.dirOptions))
	scripts := groupedValuesOf(own, w.codeOptions, w.valueOptions)
	for _, code := range scripts {
		sh.followCode(code, input)
	}
	command = sh.exportAll(command)
	switch name {
	case "env":
		if split := valuesOf(own, "-S --split-string"); len(split) > 0 {
			return sh.followCode("env "+strings.Join(append(split, command...), " "), input)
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
	case len(command) == 0 && len(scripts) == 0 && w.opensShell:
		return mergeOutputs(unknown, sh.followCode(input, unknown))
	case w.passesToShell:
		return sh.followCode(line, input)
	case hasOption(own, w.shellOptions), len(command) > 0 && strings.ContainsAny(command[0], " \t\n;&|"): // that is no program's name
		sh.ignoringUnclear(func() { sh.followCode(line, input) })
	}
	return mergeOutputs(unknown, sh.run(command, input))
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
