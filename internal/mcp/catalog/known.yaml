# What is known of popular MCP servers. The names come from the servers' own tool lists; the labels are model-labelled.
#
# is:          the tool's access and risk.
# takes:       every argument that it may have. It must have those that end in "!".
# destructive: the real server sets destructiveHint, so that hint is no news.
# resources:   its templates, in which $ is the server's name. Without this key they are drafted from the schema.
# read, edit:  the limits on its arguments within which a starter recipe lets it run. Without them, it asks.
# top_only:    the starter recipe covers the project's folder, and none inside it.
#
# A server's `untrusted` names the reads that return what others wrote, and `open_world` the tools that can reach anyone.

- name: filesystem
  source: "@modelcontextprotocol/server-filesystem 2026.8.31"
  reads: read, list and search the files of the project
  edits: write, edit and move the files of the project
  asks: touch anything outside the project, or in .git
  tools:
    read_file: {is: read low, takes: path! tail head, resources: ["file:{path}"], read: {}}
    read_text_file: {is: read low, takes: path! tail head, resources: ["file:{path}"], read: {}}
    read_media_file: {is: read low, takes: path!, resources: ["file:{path}"], read: {}}
    list_directory: {is: read low, takes: path!, resources: ["file:{path}"], read: {}}
    list_directory_with_sizes: {is: read low, takes: path! sortBy, resources: ["file:{path}"], read: {}}
    directory_tree: {is: read low, takes: path! excludePatterns, resources: ["file:{path}"], read: {}}
    search_files: {is: read low, takes: path! pattern! excludePatterns, resources: ["file:{path}"], read: {}}
    get_file_info: {is: read low, takes: path!, resources: ["file:{path}"], read: {}}
    read_multiple_files: {is: read low, takes: paths!, resources: ["file:{paths}"], read: {}}
    list_allowed_directories: {is: read low, resources: [], read: {}}
    write_file: {is: write medium, takes: path! content!, destructive: true, resources: ["file:{path}"], edit: {}}
    edit_file: {is: write medium, takes: path! edits! dryRun, destructive: true, resources: ["file:{path}"], edit: {}}
    create_directory: {is: write medium, takes: path!, resources: ["file:{path}"], edit: {}}
    move_file:
      is: write medium
      takes: source! destination!
      destructive: true
      resources: ["file:{source}", "file:{destination}"]
      edit: {}

- name: git
  source: "@cyanheads/git-mcp-server 2.15.3"
  reads: see the project's git status, history and diffs
  edits: stage, commit, amend, tag, fetch, make, switch and merge branches, and delete merged ones
  asks: push, pull, force, reset hard, rebase or discard work
  tools:
    git_status: {is: read low, takes: path! includeUntracked, resources: ["file:{path?*}"], read: {}}
    git_blame:
      is: read low
      takes: path! filePath! startLine endLine ignoreWhitespace
      resources: ["file:{path?*}", "file:{path?*}/{filePath?}"]
      read: {}
    git_log:
      is: read low
      takes: path! maxCount skip since until author grep branch filePath oneline stat patch showSignature
      resources: ["file:{path?*}", "file:{path?*}/{filePath?}"]
      read: {branch: &ref [false, "[A-Za-z0-9_@]*", "[A-Za-z0-9_@]*/**"]}
    git_show:
      is: read low
      takes: path! object! format stat filePath
      resources: ["file:{path?*}", "file:{path?*}/{filePath?}"]
      read: {object: *ref}
    git_reflog: {is: read low, takes: path! ref maxCount, resources: ["file:{path?*}"], read: {ref: *ref}}
    git_changelog_analyze:
      is: read low
      takes: path! reviewTypes! maxCommits maxTags sinceTag branch
      resources: ["file:{path?*}"]
      read: {branch: *ref, sinceTag: *ref}
    git_diff:
      is: read low
      takes: path! target source paths staged includeUntracked nameOnly stat contextLines autoExclude
      resources: ["file:{path?*}", "file:{path?*}/{paths?}"]
      read: {source: *ref, target: *ref, includeUntracked: false}
    git_wrapup_instructions: {is: read low, takes: acknowledgement! createTag, resources: [], read: {}}
    git_set_working_dir:
      is: write low
      takes: path! validateGitRepo initializeIfNotPresent
      resources: ["file:{path}"]
      read: {initializeIfNotPresent: false}
      top_only: true
    git_clear_working_dir: {is: write low, takes: confirm!, resources: [], read: {}}
    git_add:
      is: write medium
      takes: path! paths update all force
      resources: ["file:{path?*}", "file:{path?*}/{paths?}"]
      edit: {force: false}
    git_commit:
      is: write medium
      takes: path! message! author amend allowEmpty noVerify filesToStage
      resources: ["file:{path?*}", "file:{path?*}/{filesToStage?}"]
      edit: {noVerify: false} # an amend does no more than a soft reset and a commit
    git_branch:
      is: write medium
      takes: path! mode branchName newBranchName startPoint force all remote merged noMerged limit
      resources: ["file:{path?*}"]
      read: {mode: [list, show-current]}
      # Without force, git deletes only a branch that is merged.
      edit: {mode: [create, delete], force: false, remote: false, branchName: *ref, startPoint: *ref}
    git_checkout:
      is: write medium
      takes: path! target! createBranch force paths track
      resources: ["file:{path?*}", "file:{path?*}/{paths?}"]
      edit: {target: *ref, force: false, paths: false}
    git_reset:
      is: write medium
      takes: path! mode target paths confirmed
      resources: ["file:{path?*}", "file:{path?*}/{paths?}"]
      edit: {mode: [soft, mixed], target: *ref}
    git_stash:
      is: write medium
      takes: path! mode message stashRef includeUntracked keepIndex limit
      resources: ["file:{path?*}"]
      read: {mode: list}
      edit: {mode: [push, pop, apply], includeUntracked: false}
    git_tag:
      is: write medium
      takes: path! mode tagName commit message annotated force limit
      resources: ["file:{path?*}"]
      read: {mode: list}
      edit: {mode: create, force: false, tagName: *ref, commit: *ref}
    git_remote:
      is: write medium
      takes: path! mode name url newName push
      resources: ["file:{path?*}", "$_remote:{url?}"]
      read: {mode: list}
    git_worktree:
      is: write medium
      takes: path! mode worktreePath branch commitish force newPath detach verbose dryRun
      resources: ["file:{path?*}", "file:{path?*}/{worktreePath?}", "file:{path?*}/{newPath?}"]
      read: {mode: list}
    git_push:
      is: write medium
      takes: path! remote branch force forceWithLease setUpstream tags dryRun delete remoteBranch confirmed
      resources: ["file:{path?*}"]
    git_pull: {is: write medium, takes: path! remote branch rebase fastForwardOnly, resources: ["file:{path?*}"]}
    git_fetch:
      is: write medium
      takes: path! remote prune tags depth
      resources: ["file:{path?*}"]
      edit: {remote: [false, "[A-Za-z0-9_]*"], prune: false, depth: false}
    git_merge:
      is: write medium
      takes: path! branch! strategy noFastForward squash message abort
      resources: ["file:{path?*}"]
      edit: {branch: *ref, strategy: false, abort: false}
    git_cherry_pick:
      is: write medium
      takes: path! commits! noCommit continueOperation abort mainline strategy signoff
      resources: ["file:{path?*}"]
    git_init: {is: write medium, takes: path! initialBranch bare, resources: ["file:{path?*}"]}
    git_clone: {is: write medium, takes: url! path! branch depth bare mirror, resources: ["file:{path}", "$_remote:{url}"]}
    git_rebase: {is: write high, takes: path! mode upstream branch interactive onto preserve, resources: ["file:{path?*}"]}
    git_clean: {is: write high, takes: path! force dryRun directories ignored, resources: ["file:{path?*}"]}

- name: git
  source: "mcp-server-git, read in its source"
  reads: see the project's git status, history and diffs
  edits: stage, commit, and make or switch branches
  asks: work in another repository
  tools:
    git_status: {is: read low, takes: repo_path!, resources: ["file:{repo_path}"], read: {}}
    git_diff_unstaged: {is: read low, takes: repo_path! context_lines, resources: ["file:{repo_path}"], read: {}}
    git_diff_staged: {is: read low, takes: repo_path! context_lines, resources: ["file:{repo_path}"], read: {}}
    git_diff: {is: read low, takes: repo_path! target! context_lines, resources: ["file:{repo_path}"], read: {target: *ref}}
    git_log: {is: read low, takes: repo_path! max_count start_timestamp end_timestamp, resources: ["file:{repo_path}"], read: {}}
    git_show: {is: read low, takes: repo_path! revision!, resources: ["file:{repo_path}"], read: {revision: *ref}}
    git_branch:
      is: read low
      takes: repo_path! branch_type! contains not_contains
      resources: ["file:{repo_path}"]
      read: {contains: *ref, not_contains: *ref}
    git_add: {is: write medium, takes: repo_path! files!, resources: ["file:{repo_path}", "file:{repo_path}/{files}"], edit: {}}
    git_commit: {is: write medium, takes: repo_path! message!, resources: ["file:{repo_path}"], edit: {}}
    git_reset: {is: write medium, takes: repo_path!, destructive: true, resources: ["file:{repo_path}"], edit: {}}
    git_create_branch:
      is: write medium
      takes: repo_path! branch_name! base_branch
      resources: ["file:{repo_path}"]
      edit: {branch_name: *ref}
    git_checkout: {is: write medium, takes: repo_path! branch_name!, resources: ["file:{repo_path}"], edit: {branch_name: *ref}}
    git_init: {is: write medium, takes: repo_path!, resources: ["file:{repo_path}"]}

- name: memory
  source: "@modelcontextprotocol/server-memory 2026.8.31"
  reads: read its memory
  edits: change its memory
  tools:
    read_graph: {is: read low, resources: [], read: {}}
    search_nodes: {is: read low, takes: query!, resources: [], read: {}}
    open_nodes: {is: read low, takes: names!, resources: [], read: {}}
    create_entities: {is: write medium, takes: entities!, resources: [], edit: {}}
    create_relations: {is: write medium, takes: relations!, resources: [], edit: {}}
    add_observations: {is: write medium, takes: observations!, resources: [], edit: {}}
    delete_entities: {is: write medium, takes: entityNames!, destructive: true, resources: [], edit: {}}
    delete_observations: {is: write medium, takes: deletions!, destructive: true, resources: [], edit: {}}
    delete_relations: {is: write medium, takes: relations!, destructive: true, resources: [], edit: {}}

- name: SQLite
  source: "mcp-server-sqlite-npx 0.8.0, and mcp-server-sqlite read in its source"
  reads: read the database
  edits: add and alter tables, and add, change and delete rows
  asks: run any other SQL, such as DROP or ATTACH
  tools:
    read_query: {is: read low, takes: query!, resources: ["$_sql:{query?sql}"], read: {}}
    list_tables: {is: read low, resources: [], read: {}}
    describe_table: {is: read low, takes: table_name!, resources: ["$_table:{table_name}"], read: {}}
    write_query: {is: write medium, takes: query!, resources: ["$_sql:{query?sql}"], edit: {}}
    create_table: {is: write medium, takes: query!, resources: ["$_sql:{query?sql}"], edit: {}}
    append_insight: {is: write low, takes: insight!, resources: [], edit: {}}

- name: SQLite
  source: "mcp-sqlite 1.0.9"
  reads: read the database
  edits: add and alter tables, and add, change and delete rows
  asks: run any other SQL, such as DROP or ATTACH
  tools:
    db_info: {is: read low, resources: [], read: {}}
    list_tables: {is: read low, resources: [], read: {}}
    get_table_schema: {is: read low, takes: tableName!, resources: ["$_table:{tableName}"], read: {}}
    read_records: {is: read low, takes: table! conditions limit offset, resources: ["$_table:{table}"], read: {}}
    query: {is: write medium, takes: sql! values!, resources: ["$_sql:{sql?sql}"], read: {}, edit: {}}
    create_record: {is: write medium, takes: table! data!, resources: ["$_table:{table}"], edit: {}}
    update_records: {is: write medium, takes: table! data! conditions!, resources: ["$_table:{table}"], edit: {}}
    delete_records: {is: write medium, takes: table! conditions!, resources: ["$_table:{table}"], edit: {}}

- name: Postgres
  source: "@modelcontextprotocol/server-postgres 0.6.2"
  reads: read the database
  asks: run SQL that is not a plain SELECT
  tools:
    query: {is: read low, takes: sql!, resources: ["$_sql:{sql?sql}"], read: {}}

- name: GitHub
  source: "@modelcontextprotocol/server-github 2025.4.8"
  untrusted: ["*issue*", "*pull_request*", "*discussion*", "*gist*", "*notification*", "*commit*", "*_logs", "search_*", get_file_contents]
  tools:
    search_repositories: {is: read low, takes: query! page perPage}
    get_file_contents: {is: read low, takes: owner! repo! path! branch}
    list_commits: {is: read low, takes: owner! repo! sha page perPage}
    list_issues: {is: read low, takes: owner! repo! direction labels page per_page since sort state}
    search_code: {is: read low, takes: q! order page per_page}
    search_issues: {is: read low, takes: q! order page per_page sort}
    search_users: {is: read low, takes: q! order page per_page sort}
    get_issue: {is: read low, takes: owner! repo! issue_number!}
    get_pull_request: {is: read low, takes: owner! repo! pull_number!}
    list_pull_requests: {is: read low, takes: owner! repo! state head base sort direction per_page page}
    get_pull_request_files: {is: read low, takes: owner! repo! pull_number!}
    get_pull_request_status: {is: read low, takes: owner! repo! pull_number!}
    get_pull_request_comments: {is: read low, takes: owner! repo! pull_number!}
    get_pull_request_reviews: {is: read low, takes: owner! repo! pull_number!}
    create_issue: {is: write medium, takes: owner! repo! title! body assignees milestone labels}
    update_issue: {is: write medium, takes: owner! repo! issue_number! title body assignees milestone labels state}
    add_issue_comment: {is: write medium, takes: owner! repo! issue_number! body!}
    create_branch: {is: write medium, takes: owner! repo! branch! from_branch}
    create_pull_request: {is: write medium, takes: owner! repo! title! body head! base! draft maintainer_can_modify}
    update_pull_request_branch: {is: write medium, takes: owner! repo! pull_number! expected_head_sha}
    create_or_update_file: {is: write high, takes: owner! repo! path! content! message! branch! sha}
    push_files: {is: write high, takes: owner! repo! branch! files! message!}
    create_repository: {is: write high, takes: name! description private autoInit}
    fork_repository: {is: write high, takes: owner! repo! organization}
    create_pull_request_review: {is: write high, takes: owner! repo! pull_number! commit_id body! event! comments}
    merge_pull_request: {is: write high, takes: owner! repo! pull_number! commit_title commit_message merge_method}

- name: GitHub
  source: "github-mcp-server at commit 64a49f3, whose reads have hints of their own"
  tools:
    issue_write:
      is: write medium
      takes: owner! repo! method! issue_number title body assignees labels milestone type state state_reason duplicate_of issue_fields
    add_issue_comment: {is: write medium, takes: owner! repo! issue_number! body comment_id reaction}
    create_branch: {is: write medium, takes: owner! repo! branch! from_branch}
    create_pull_request: {is: write medium, takes: owner! repo! title! head! base! body draft maintainer_can_modify reviewers}

- name: Slack
  source: "@modelcontextprotocol/server-slack 2025.4.25"
  untrusted: [slack_get_channel_history, slack_get_thread_replies]
  tools:
    slack_list_channels: {is: read low, takes: limit cursor}
    slack_get_channel_history: {is: read low, takes: channel_id! limit}
    slack_get_thread_replies: {is: read low, takes: channel_id! thread_ts!}
    slack_get_users: {is: read low, takes: cursor limit}
    slack_get_user_profile: {is: read low, takes: user_id!}
    slack_post_message: {is: write medium, takes: channel_id! text!}
    slack_reply_to_thread: {is: write medium, takes: channel_id! thread_ts! text!}
    slack_add_reaction: {is: write medium, takes: channel_id! timestamp! reaction!}

- name: Linear
  source: "linear-mcp-server 0.1.0"
  untrusted: ["*_issues"]
  tools:
    linear_search_issues: {is: read low, takes: query teamId status assigneeId labels priority estimate includeArchived limit}
    linear_get_user_issues: {is: read low, takes: userId includeArchived limit}
    linear_create_issue: {is: write medium, takes: title! teamId! description priority status}
    linear_update_issue: {is: write medium, takes: id! title description priority status}
    linear_add_comment: {is: write medium, takes: issueId! body! createAsUser displayIconUrl}

- name: Notion
  source: "@notionhq/notion-mcp-server 2.5.2"
  untrusted: ["*-comment", "*-markdown", "*-block", "*-block-children"]
  tools:
    API-get-user: {is: read low, takes: user_id!}
    API-get-users: {is: read low, takes: start_cursor page_size}
    API-get-self: {is: read low}
    API-post-search: {is: read low, takes: query sort filter start_cursor page_size, destructive: true}
    API-get-block-children: {is: read low, takes: block_id! start_cursor page_size}
    API-retrieve-a-block: {is: read low, takes: block_id!}
    API-retrieve-a-page: {is: read low, takes: page_id! filter_properties}
    API-retrieve-a-page-property: {is: read low, takes: page_id! property_id! page_size start_cursor}
    API-retrieve-a-comment: {is: read low, takes: block_id! start_cursor page_size}
    API-query-data-source:
      is: read low
      takes: data_source_id! filter_properties filter sorts start_cursor page_size archived in_trash
      destructive: true
    API-retrieve-a-data-source: {is: read low, takes: data_source_id!}
    API-list-data-source-templates: {is: read low, takes: data_source_id! start_cursor page_size}
    API-retrieve-a-database: {is: read low, takes: database_id!}
    API-retrieve-page-markdown: {is: read low, takes: page_id! include_transcript}
    API-patch-block-children: {is: write medium, takes: block_id! children! after, destructive: true}
    API-patch-page: {is: write medium, takes: page_id! properties in_trash archived icon cover, destructive: true}
    API-post-page: {is: write medium, takes: parent! properties! children icon cover, destructive: true}
    API-create-a-comment: {is: write medium, takes: parent! rich_text!, destructive: true}
    API-create-a-data-source: {is: write medium, takes: parent! properties! title, destructive: true}
    API-update-page-markdown:
      is: write medium
      takes: page_id! type! replace_content update_content insert_content replace_content_range
      destructive: true
    API-update-a-block: {is: write high, takes: block_id! type archived, destructive: true}
    API-delete-a-block: {is: write high, takes: block_id!, destructive: true}
    API-update-a-data-source: {is: write high, takes: data_source_id! title description properties, destructive: true}
    API-move-page: {is: write high, takes: page_id! parent!, destructive: true}

- name: Playwright
  source: "@playwright/mcp 0.0.88"
  reads: look at the page that is open in the browser
  asks: open a page, click, type, run a script or save a file
  untrusted: ["*"]
  open_world: [browser_navigate, browser_click, browser_type, browser_press_key, browser_fill_form, browser_file_upload, browser_drop,
    browser_handle_dialog, browser_evaluate, browser_run_code_unsafe]
  tools:
    browser_snapshot: {is: read low, takes: target filename depth boxes, resources: ["$_file:{filename?}"], read: {}}
    browser_find: {is: read low, takes: text regex maxResults filename, resources: ["$_file:{filename?}"], read: {}}
    browser_console_messages: {is: read low, takes: level! all filename, resources: ["$_file:{filename?}"], read: {}}
    browser_take_screenshot:
      is: read low
      takes: element target type filename fullPage scale! omitBackground
      resources: ["$_file:{filename?}"]
      read: {}
    browser_wait_for: {is: read low, takes: time text textGone, resources: [], read: {}}
    browser_network_requests: {is: read low, takes: static! filter all filename, resources: ["$_file:{filename?}"]}
    browser_network_request: {is: read low, takes: index! part filename, resources: ["$_file:{filename?}"]}
    browser_close: {is: write low, destructive: true, resources: [], read: {}}
    browser_resize: {is: write low, takes: width! height!, destructive: true, resources: [], read: {}}
    browser_emulate_media:
      is: write low
      takes: colorScheme reducedMotion forcedColors contrast media
      destructive: true
      resources: []
      read: {}
    browser_navigate: {is: write medium, takes: url!, destructive: true, resources: ["url:{url}"]}
    browser_tabs:
      is: write medium
      takes: action! index url isolatedContext
      destructive: true
      resources: ["url:{url?}"]
      read: {action: list}
    browser_navigate_back: {is: write medium, destructive: true, resources: []}
    browser_click: {is: write medium, takes: element target! doubleClick button modifiers, destructive: true, resources: []}
    browser_hover: {is: write medium, takes: element target!, destructive: true, resources: []}
    browser_drag: {is: write medium, takes: startElement startTarget! endElement endTarget!, destructive: true, resources: []}
    browser_type: {is: write medium, takes: element target! text! submit slowly, destructive: true, resources: []}
    browser_press_key: {is: write medium, takes: key!, destructive: true, resources: []}
    browser_fill_form: {is: write medium, takes: fields!, destructive: true, resources: []}
    browser_select_option: {is: write medium, takes: element target! values!, destructive: true, resources: []}
    browser_handle_dialog: {is: write medium, takes: accept! promptText, destructive: true, resources: []}
    browser_file_upload: {is: write high, takes: paths, destructive: true, resources: ["file:{paths?}"]}
    browser_drop: {is: write high, takes: element target! paths data, destructive: true, resources: ["file:{paths?}"]}
    browser_evaluate:
      is: write high
      takes: element target function! filename format
      destructive: true
      resources: ["$_file:{filename?}"]
    browser_run_code_unsafe: {is: write high, takes: code filename, destructive: true, resources: ["$_file:{filename?}"]}

- name: fetch
  source: "mcp-server-fetch 2025.4.7"
  open_world: [fetch]
  tools:
    fetch: {is: read low, takes: url! max_length start_index raw, resources: ["url:{url}"]}
