needs_human("outside_working_hours") :- call_tool("deploy.release"), call_hour(Hour), Hour < 9.
needs_human("outside_working_hours") :- call_tool("deploy.release"), call_hour(Hour), Hour >= 17.
needs_human("outside_working_hours") :- call_tool("deploy.release"), call_weekday("saturday").
needs_human("outside_working_hours") :- call_tool("deploy.release"), call_weekday("sunday").
