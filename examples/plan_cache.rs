//! A cache of parsed expressions, each in a context of its own.
//!
//! An expression is parsed under a context for the current statement. If that fails, the context
//! goes with whatever was built. If it succeeds, the context moves under the cache, and is evicted
//! later in one step, however many nodes it has.

#![forbid(unsafe_code)]

use memcx::source::StaticArena;
use memcx::{AllocError, Bump, Child, Config, Context, Data, Owned, Root, Vec};
use std::{iter::Peekable, str::Chars};

static ARENA: StaticArena<{ 32 * 1024 }> = StaticArena::new();

const CAPACITY: usize = 3;

enum Node<'cx> {
    Number(i64),
    X,
    Add(&'cx Node<'cx>, &'cx Node<'cx>),
    Multiply(&'cx Node<'cx>, &'cx Node<'cx>),
}

struct Plan<'cx> {
    text: &'cx str,
    tree: &'cx Node<'cx>,
}

impl Data for Plan<'static> {
    type Of<'cx> = Plan<'cx>;
}

#[derive(Debug, PartialEq)]
enum Error {
    Syntax,
    Memory(AllocError),
}

impl From<AllocError> for Error {
    fn from(error: AllocError) -> Self {
        Self::Memory(error)
    }
}

struct Parser<'cx> {
    cx: &'cx Context,
    rest: Peekable<Chars<'cx>>,
}

impl<'cx> Parser<'cx> {
    fn eat(&mut self, symbol: char) -> bool {
        self.rest.next_if_eq(&symbol).is_some()
    }

    fn sum(&mut self) -> Result<&'cx Node<'cx>, Error> {
        let left = self.product()?;
        Ok(if self.eat('+') { self.cx.alloc(Node::Add(left, self.sum()?))? } else { left })
    }

    fn product(&mut self) -> Result<&'cx Node<'cx>, Error> {
        let left = self.atom()?;
        Ok(if self.eat('*') { self.cx.alloc(Node::Multiply(left, self.product()?))? } else { left })
    }

    fn atom(&mut self) -> Result<&'cx Node<'cx>, Error> {
        let node = match self.rest.next() {
            Some('(') => {
                let inner = self.sum()?;
                return if self.eat(')') { Ok(inner) } else { Err(Error::Syntax) };
            }
            Some('x') => Node::X,
            Some(digit @ '0'..='9') => Node::Number(digit as i64 - '0' as i64),
            _ => return Err(Error::Syntax),
        };
        Ok(self.cx.alloc(node)?)
    }
}

fn evaluate(node: &Node<'_>, x: i64) -> i64 {
    match node {
        Node::Number(number) => *number,
        Node::X => x,
        Node::Add(left, right) => evaluate(left, x) + evaluate(right, x),
        Node::Multiply(left, right) => evaluate(left, x) * evaluate(right, x),
    }
}

type Entry<'parent> = Owned<Child<'parent, Bump>, Plan<'static>>;

fn parse<'parent>(parent: &'parent Context, text: &str, id: u32) -> Result<Entry<'parent>, Error> {
    Owned::new(parent.child_with(Config::bump("plan").id(id))?, |cx| {
        let text = cx.alloc_str(text)?;
        let mut parser = Parser { cx, rest: text.chars().peekable() };
        let tree = parser.sum()?;
        if parser.rest.next().is_some() { Err(Error::Syntax) } else { Ok(Plan { text, tree }) }
    })
}

struct Cache<'cx> {
    /// The one used longest ago comes first.
    entries: Vec<'cx, Entry<'cx>>,
    parses: u32,
}

impl Cache<'_> {
    fn run(&mut self, statement: &Context, text: &str, x: i64) -> Result<i64, Error> {
        let entry = match self.entries.iter().position(|entry| entry.with(|plan| plan.text == text))
        {
            Some(index) => self.entries.remove(index)?,
            None => {
                self.parses += 1;
                let parsed = parse(statement, text, self.parses)?;
                if self.entries.len() == CAPACITY {
                    self.entries.remove(0)?.with(|plan| println!("  evicting {}", plan.text));
                }
                parsed.move_to(self.entries.context()).map_err(|_| AllocError::LimitExceeded)?
            }
        };
        let value = entry.with(|plan| evaluate(plan.tree, x));
        self.entries.push(entry)?;
        Ok(value)
    }
}

fn main() -> Result<(), AllocError> {
    let root = Root::new(&ARENA, "database")?;
    let home = root.child_with(Config::alloc_set("plan cache").limit(8 * 1024))?;
    let mut cache = Cache { entries: Vec::with_capacity_in(CAPACITY, &home)?, parses: 0 };
    let mut statement = root.child("statement")?;

    for (text, x, expected) in [
        ("x*x+1", 3, Ok(10)),
        ("(x+1)*(x+2)", 2, Ok(12)),
        ("x*(x+2*(x+", 1, Err(Error::Syntax)),
        ("x*x+1", 5, Ok(26)),
        ("7*x", 6, Ok(42)),
        ("x+x+x", 4, Ok(12)),
        ("x*x+1", 0, Ok(1)),
    ] {
        let result = cache.run(&statement, text, x);
        println!("{text} at x = {x}: {result:?}");
        assert_eq!(result, expected);
        statement.reset();
    }

    println!("\n{}", root.report::<8>());
    assert_eq!((cache.parses, home.report::<0>().total().contexts), (5, 1 + CAPACITY));
    Ok(())
}
