deny("unchecked") :- call_tool("git.merge"), call_resource(Id), !called_on("ci.check", Id).
