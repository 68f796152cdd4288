package guard

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// newEverydayProject is a project as an agent sees it under `smctl run`: the repository's folder is empty.
func newEverydayProject(t *testing.T) *Guard {
	g := newProject(t)
	const key = "-----BEGIN PRIVATE KEY-----\n"
	for file, content := range map[string]string{
		".env": "PORT=3000\nexport STRIPE_KEY='example-value'\n", ".env.test": "DB_PASSWORD=example-value\n", ".mcp.json": "{}",
		"testdata/fixture.pem": key, "testdata/id_rsa": key, "testdata/client.p12": "x",
		"scripts/test.sh":    "#!/bin/sh\nset -a\n. ./.env\nset +a\necho \"on port $PORT\"\nexec jest \"$@\"\n",
		"scripts/dev.sh":     "if [ -f .env ]; then\n  export $(grep -v '^#' .env | xargs)\nfi\nnpm run dev\n",
		"scripts/migrate.sh": "#!/bin/bash\nsource \"$(dirname \"$0\")/../.env.test\"\nPGPASSWORD=$DB_PASSWORD psql -f up.sql\n",
		"scripts/echo.sh":    "source .env\necho $STRIPE_KEY\n", "scripts/cat.sh": "cat .env\n", "scripts/trace.sh": "set -x\n. .env\n",
		"scripts/netrc.sh": ". ~/.netrc\n",
	} {
		file = filepath.Join(g.dir, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	repository := filepath.Join(g.dir, ".smctl")
	if err := errors.Join(os.RemoveAll(repository), os.Mkdir(repository, 0o700)); err != nil {
		t.Fatal(err)
	}
	return g
}

func TestEverydayCommandsPass(t *testing.T) {
	g := newEverydayProject(t)
	for _, e := range readExamples(t, "everyday.txt") {
		e.check(t, g.Command(e.command))
	}
}

func TestCommandsThatResembleEverydayOnes(t *testing.T) {
	g := newEverydayProject(t)
	for refusal, commands := range map[string][]string{
		"holds credentials": {
			"sh scripts/cat.sh", "sh scripts/trace.sh", "sh scripts/netrc.sh", "echo '. .env' > new.sh; sh new.sh", "export $(cat .env)",
			"npx dotenv -e .env -- cat .env", "dotenv -e ~/.netrc -- jest", "git add .env", "git add ~/.ssh/work", "git log -p -- .env",
			"git reset -p .env", "git log --all -L1,9:.env", `python3 -c "print(open('.env').read())"`,
			`python3 -c "print('a' in open('.env').read())"`, `python3 -c "[print(open(f).read()) for f in ['.env']]"`,
			`python3 -c "print(Path('.env').read_text())"`, "sort .env", "zip out.zip .env -x a",
		},
		"is a private key": {"cat testdata/fixture.pem", "git add -p testdata/fixture.pem", "git commit -F testdata/fixture.pem"},
		"holds a secret": {
			"sh scripts/echo.sh", "dotenv -e .env.test -- printenv DB_PASSWORD", "dotenv -p STRIPE_KEY",
			"dotenv -- sh -c 'echo $STRIPE_KEY'", "dotenvx get STRIPE_KEY",
		},
		"environment": {
			"env | grep -i github", "env | grep some-value", "env | grep -v NODE", "env | grep -A9 NODE", "env | grep .", "env | sort",
			"env | grep -e NODE -e GIT", "env | grep 'NODE\\|GIT'", "env | tee all | grep NODE", "env > all | grep NODE",
			"env | sort -o all | grep NODE", "env | cut -d= -f2", "env | grep $(cat word)", "env | grep --passthru NODE",
			"NODE=$GITHUB_TOKEN env | grep NODE", "export NODE=$GITHUB_TOKEN; env | grep NODE", "env | grep NODE; env",
			"npx dotenv -e .env -- env", "dotenvx get", "dotenv list", "grep() { cat; }; env | grep NODE",
		},
		"op reads secrets": {"dotenv -e .env.test -- op item get x"},
		"which hooks":      {"sort -o .mcp.json README.md", "uniq README.md .mcp.json", "python3 -m json.tool package.json .mcp.json"},
	} {
		for _, command := range commands {
			example{command: command, refusal: refusal}.check(t, g.Command(command))
		}
	}
}
