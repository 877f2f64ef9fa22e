//! Nothing that points into a context outlives its reset or delete, or an ancestor's.

use allocator_api2::alloc::Allocator;
use memcx::{Box, Child, Config, Root, String, Vec, source::Malloc};

type Outcome = Result<(), memcx::AllocError>;

fn keep<T>(_: T) -> Outcome {
    Ok(())
}

fn values(mut root: Root<Malloc>) -> Outcome {
    let value = root.alloc(1)?;
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(value)?;
    let text = root.alloc_str("text")?;
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(text)?;
    let text = root.alloc_fmt(format_args!("text"))?;
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(text)?;
    let managed = root.manage(1)?;
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(managed)
}

fn slices(mut child: Child<'_>) -> Outcome {
    let copied = child.alloc_slice_copy(&[1])?;
    child.reset(); //~ E0502 cannot borrow `child` as mutable
    keep(copied)?;
    let filled = child.alloc_slice_fill_with(1, |index| index)?;
    child.reset(); //~ E0502 cannot borrow `child` as mutable
    keep(filled)?;
    let filled = child.alloc_slice_with::<_, memcx::AllocError>(1, Ok)?;
    child.reset(); //~ E0502 cannot borrow `child` as mutable
    keep(filled)
}

fn collections_that_are_only_dropped(mut root: Root<Malloc>) -> Outcome {
    {
        let _boxed = Box::new_in(1, &root)?;
        root.reset(); //~ E0502 cannot borrow `root` as mutable
    }
    {
        let _list = Vec::<u8>::new_in(&root);
        root.reset(); //~ E0502 cannot borrow `root` as mutable
    }
    {
        let _text = String::new_in(&root);
        root.reset(); //~ E0502 cannot borrow `root` as mutable
    }
    let _items = Vec::<u8>::new_in(&root).into_iter();
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    Ok(())
}

fn leaked_collections(mut root: Root<Malloc>) -> Outcome {
    let value = Box::leak(Box::new_in(1, &root)?);
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(value)?;
    let items = Vec::<u8>::new_in(&root).leak();
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(items)?;
    let text = String::new_in(&root).leak();
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(text)?;
    let context = Vec::<u8>::new_in(&root).context();
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(context)
}

fn descendants(mut root: Root<Malloc>) -> Outcome {
    {
        let _child = root.child("child")?.into_any();
        root.reset(); //~ E0502 cannot borrow `root` as mutable
    }
    {
        let _child = root.child_in(Malloc, Config::bump("child"))?;
        root.reset(); //~ E0502 cannot borrow `root` as mutable
    }
    let value = root.child("child")?.leak().child("grandchild")?.leak().alloc(1)?;
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(value)
}

fn a_sub_arena(mut root: Root<Malloc>) -> Outcome {
    let _guest = Root::new(&root, "guest")?;
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    Ok(())
}

fn an_allocator(mut root: Root<Malloc>) -> Outcome {
    fn erase(allocator: impl Allocator) -> impl Allocator {
        allocator
    }
    let allocator = erase(&*root);
    root.reset(); //~ E0502 cannot borrow `root` as mutable
    keep(allocator)
}

fn deleting(root: Root<Malloc>, child: Child<'_>) -> Outcome {
    let (value, _grandchild) = (root.alloc(1)?, child.child("grandchild")?);
    drop(root); //~ E0505 cannot move out of `root`
    drop(child); //~ E0505 cannot move out of `child`
    keep(value)
}

fn a_move_borrows_the_new_parent(mut root: Root<Malloc>, child: Child<'_>) {
    let _moved = child.move_to(&root);
    root.reset(); //~ E0502 cannot borrow `root` as mutable
}

fn a_move_under_live_data(root: &Root<Malloc>, child: Child<'_>) -> Outcome {
    let value = child.alloc(1)?;
    drop(child.move_to(root)); //~ E0505 cannot move out of `child`
    keep(value)
}

fn a_move_under_its_own_descendant(child: Child<'_>) -> Outcome {
    let grandchild = child.child("grandchild")?.leak();
    keep(child.move_to(grandchild)) //~ E0505 cannot move out of `child`
}

fn swapping_two_headers(mut left: Root<Malloc>, right: &mut memcx::Context<memcx::AllocSet>) {
    std::mem::swap(&mut *left, right); //~ E0596 cannot borrow data in dereference
}

fn main() {}
