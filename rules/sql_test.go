package rules_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/rules"
)

var sqlCases = map[string]string{
	"SELECT count(*), 'a;drop''s' FROM \"t\" WHERE x IN (1, $1) -- delete\n;": "select",
	"with recent(id) as (select id from t) /* note */ select * from recent":   "select",
	"INSERT INTO t (a) VALUES (lower('B'))":                                   "insert",
	"create table if not exists t (a varchar(9) references u(id))":            "create",
	"create unique index i on t (a)":                                          "create",
	"COMMIT; DROP TABLE t":                                                    "commit drop",
	"with gone as (delete from t returning *) select * from gone":             "delete select",
	"explain analyze update t set a = 1":                                      "select update",
	"vacuum into 'copy.db'":                                                   "vacuum",
	"select * into copy from t":                                               "other select",
	"select setval('s', 1)":                                                   "other select",
	`select "setval" /* x */ ('s', 1)`:                                        "other select",
	"select mine.count(1)":                                                    "other select",
	"create trigger x after insert on t begin select 1":                       "create insert other",

	`select E'\''; drop table t; --'`: "other", "select $$'$$; drop table t; --'": "other", "select [a']; drop table t; --']": "other",
	"select 1 /*! ; drop table t */": "other", "select 1 --x\r; drop table t": "other", "select 'open": "other",
}

func verbsIn(engine *rules.Engine, sql string) string {
	arguments, _ := json.Marshal(map[string]string{"sql": sql}) // invalid text is a fault too
	return named(engine, nil, "/", "db.query", string(arguments))
}

func TestSQLNamesItsVerbs(t *testing.T) {
	engine := engineOf(t, pathPolicy)
	for sql, want := range sqlCases {
		if got := verbsIn(engine, sql); got != want {
			t.Errorf("%s: got %s, want %s", sql, got, want)
		}
	}
}

func TestAnApprovalOfSQLCoversOnlyThatSQL(t *testing.T) {
	engine := engineOf(t, pathPolicy)
	call := engine.Read("db.query", []byte(`{"sql":"drop table scratch"}`), nil)
	if grant := engine.Ask(&rules.Session{Team: "team"}, &call, &rules.Decision{}, 0); !grant.Exact() {
		t.Errorf("the grant leaves the SQL free: %+v", grant)
	}
}

func FuzzSQLVerbs(f *testing.F) {
	for sql := range sqlCases {
		f.Add(sql)
	}
	engine, words := engineOf(f, pathPolicy), regexp.MustCompile(`^([a-z ]*|REPAIR)$`)
	f.Fuzz(func(t *testing.T, sql string) {
		if verbs := verbsIn(engine, sql); !words.MatchString(verbs) {
			t.Fatalf("%q keeps %q", sql, verbs)
		}
		if verbs := verbsIn(engine, sql+"\n; drop table t"); strings.TrimSpace(verbs) == "select" {
			t.Fatalf("%q hides the statement after it", sql)
		}
	})
}
