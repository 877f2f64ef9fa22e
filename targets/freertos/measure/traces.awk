# Turns traces into the table that calls.c replays. Each has one context, whose line starts it.
$1 == "c" { name = $9; names[++count] = name; print "static const struct step " name "[] = {" }
$1 == "a" { print "{'a', " $3 ", " $4 "}," }
$1 == "r" { print "{'r', " $2 ", " $3 "}," }
$1 == "f" { print "{'f', " $2 ", 0}," }
$1 == "d" { print "};" }
END {
  print "static const struct trace { const char *name; const struct step *steps; size_t count; } TRACES[] = {"
  for (at = 1; at <= count; at++) {
    name = names[at]
    print "{\"" name "\", " name ", sizeof " name " / sizeof(struct step)},"
  }
  print "};"
}
