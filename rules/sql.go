package rules

import (
	"regexp"
	"slices"
	"strings"
)

// SQL is only scanned, never parsed. Whatever SQLite, PostgreSQL and MySQL could read in different ways counts as otherStatement.

// otherStatement names SQL whose effect cannot be told from its text.
const otherStatement = "other"

var (
	// sqlToken matches, in order: space, comments, a string, quoted names, a word, a parameter and a sign.
	sqlToken = regexp.MustCompile(`^(?:[ \t\r\n]+|--(?:[ \t][^\r\n]*)?(?:\r?\n|$)|/\*[ \t\r\n][^*/]*\*/|'[^'\\]*'|"[^"\\]*"|` +
		"`[\\w .]*`" + `|\[[\w .,:]*\]|[\pL\w]+|\$\d+|--|/\*|[-+*/%<>=!|&~^.,;:?@()])`)
	sqlVerb = regexp.MustCompile(`^[a-z]{1,16}$`)

	// readingVerbs start a statement that only reads, unless it holds one of the innerVerbs.
	readingVerbs = NewSet("select", "with", "values", "explain", "(")
	innerVerbs   = NewSet(strings.Fields("alter create delete drop execute insert merge refresh truncate update")...)
	// beforeTables are followed by a table's name, and so by its columns and not by a function's arguments.
	beforeTables = NewSet(strings.Fields("exists into recursive references table view with")...)
	// plainCalls are the keywords, types and functions that may stand before a bracket, because they change nothing.
	plainCalls = NewSet(strings.Fields(`
		all and any array as between by case check conflict default distinct else except exists explain filter from group having in
		intersect is join key lateral like limit materialized not offset on or over row select set then union unique using values when where
		char decimal float int integer numeric timestamp varchar
		abs age array_agg array_length avg bool_and bool_or cast ceil ceiling char_length coalesce concat concat_ws count date date_part
		date_trunc datetime dense_rank extract first_value floor format generate_series glob greatest group_concat hex ifnull iif initcap
		instr json json_agg json_array json_array_length json_build_object json_each json_extract json_group_array json_group_object
		json_object jsonb_agg jsonb_array_elements jsonb_build_object julianday lag last_insert_rowid last_value lead least left length
		lower lpad ltrim max min mod now ntile nullif percentile_cont position power printf random rank regexp_replace
		pragma_foreign_key_list pragma_index_info pragma_index_list pragma_index_xinfo pragma_table_info pragma_table_list pragma_table_xinfo
		replace right round row_number rpad rtrim split_part sqrt stddev strftime string_agg substr substring sum time to_char to_date
		to_timestamp total trim trunc typeof unixepoch unnest upper version`)...)
)

// statementsIn returns the verbs of the SQL in some texts, such as select and drop. Nothing else of the text is kept.
func statementsIn(texts []Value) (statements []Value) {
	var verbs []string
	for _, value := range texts {
		tokens, isClear := sqlTokens(value.Text)
		if !isClear || value.Kind != StringValue {
			verbs = append(verbs, otherStatement)
			continue
		}
		for len(tokens) > 0 {
			end := slices.Index(tokens, ";")
			if end < 0 {
				end = len(tokens)
			}
			verbs = append(verbs, verbsOf(tokens[:end])...)
			tokens = tokens[min(end+1, len(tokens)):]
		}
	}
	for _, verb := range NewSet(verbs...) {
		statements = append(statements, Value{Text: verb})
	}
	return statements
}

// sqlTokens returns the tokens of a text in lower case, without its space and comments.
func sqlTokens(text string) (tokens []string, isClear bool) {
	for text != "" {
		token := sqlToken.FindString(text)
		if token == "" || token == "--" || token == "/*" {
			return nil, false
		}
		text = text[len(token):]
		if strings.TrimSpace(token) != "" && !strings.HasPrefix(token, "--") && !strings.HasPrefix(token, "/*") {
			tokens = append(tokens, strings.ToLower(token))
		}
	}
	return tokens, true
}

// verbsOf returns what one statement does.
func verbsOf(tokens []string) (verbs []string) {
	if len(tokens) == 0 {
		return nil
	}
	verb := tokens[0]
	switch {
	case readingVerbs.Has(verb):
		verb = "select"
	case !sqlVerb.MatchString(verb):
		return []string{otherStatement}
	}
	verbs = []string{verb}
	for i := 1; i < len(tokens); i++ {
		token, before := tokens[i], tokens[i-1]
		isTable := beforeTables.Has(before) || verb == "create" && before == "on" && slices.Contains(tokens[:min(i, 3)], "index")
		isCall := i+1 < len(tokens) && tokens[i+1] == "(" && isSQLName(token) && !isTable
		switch {
		case isCall && (!plainCalls.Has(token) || before == "."), token == "into" && verb == "select" && before != "insert":
			verbs = append(verbs, otherStatement)
		case innerVerbs.Has(token):
			verbs = append(verbs, token)
		}
	}
	if verb == "create" && !slices.ContainsFunc(tokens[:min(len(tokens), 3)], NewSet("table", "index", "view").Has) {
		verbs = append(verbs, otherStatement) // a trigger, a function or a role
	}
	return verbs
}

func isSQLName(token string) bool { return !strings.ContainsAny(token[:1], "-+*/%<>=!|&~^.,;:?@()") }

// TakesSQL reports whether a tool runs SQL that a call gives it. Even if the tool is a read, that SQL may write.
func (t *Tool) TakesSQL() bool {
	return slices.ContainsFunc(t.Resources, func(template string) bool { return strings.HasSuffix(template, string(Statements)+"}") })
}
