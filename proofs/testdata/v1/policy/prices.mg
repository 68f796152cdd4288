floor(0.5).
deny("too_cheap") :- argument("price", Price), floor(Least), Price < Least.
