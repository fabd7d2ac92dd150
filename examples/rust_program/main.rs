//! Compiles through the cache, and loads the result. It uses no crates.
//!
//!     rustc --edition 2021 main.rs $(pkg-config --libs-only-L poppack-c) && ./main CACHE_DIRECTORY

mod poppack;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let directory = std::env::args().nth(1).ok_or("name a directory for the cache")?;
    let cache = poppack::Cache::open(&directory)?;
    let source = "x + 1";
    let key = format!(r#"{{"source": "{source}", "level": 2}}"#);
    for _ in 0..2 {
        let (entry, was_hit) = cache.get_or_compile(&key, || format!("the code for {source}").into())?;
        let code = entry.executable()?;
        println!("{}: {}", if was_hit { "hit" } else { "miss" }, String::from_utf8_lossy(&code));
    }
    Ok(())
}
