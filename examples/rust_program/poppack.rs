//! Safe wrappers for the few functions of <poppack/poppack.h> that the example needs.

use std::ffi::{c_char, c_void, CStr, CString};
use std::mem::{size_of, zeroed};
use std::ptr::{null, null_mut};

type Handle = *mut c_void;
type Compile = extern "C" fn(user: *mut c_void, entry: Handle) -> Handle;

const KIND_EXECUTABLE: u32 = 1;
const LOAD_MAP: u32 = 1;

#[repr(C)]
struct Text(*const u8, usize);

#[repr(C)]
struct Descriptor {
    struct_size: usize,
    kind: u32,
    replica_groups: u32,
    name: Text,
    program: Text,
    format: Text,
    target: [usize; 4],
    hash: *const [u64; 2],
    element_type: Text,
    shape: *const u64,
    rank: usize,
    block_elements: u32,
    block_bytes: u32,
    attributes: Text,
    metadata: Text,
}

#[repr(C)]
struct CacheOptions {
    struct_size: usize,
    version: *const c_char,
    directory: *const c_char,
    search_path: *const *const c_char,
    search_path_count: usize,
    remote: *const c_char,
    trusted_keys_file: *const c_char,
    signing_key_file: *const c_char,
    max_bytes: u64,
    read_only: u32,
    remote_read_only: u32,
}

/// A checked payload. It keeps its memory alive.
#[repr(C)]
pub struct View {
    data: *const u8,
    size: usize,
    owner: Handle,
}

#[link(name = "poppack_c")]
extern "C" {
    fn poppack_error_message(error: Handle) -> *const c_char;
    fn poppack_error_free(error: Handle);
    fn poppack_cache_open(options: &CacheOptions, call: *const c_void, cache: &mut Handle) -> Handle;
    fn poppack_cache_free(cache: Handle);
    fn poppack_cache_get(
        cache: Handle, key: Text, compile: Compile, user: *mut c_void, call: *const c_void,
        entry: &mut Handle, was_hit: &mut i32,
    ) -> Handle;
    fn poppack_writer_add(
        writer: Handle, descriptor: &Descriptor, data: *const u8, size: usize, call: *const c_void,
        id: *mut u64,
    ) -> Handle;
    fn poppack_reader_find(
        reader: Handle, kind: u32, name: Text, scope: *const c_void, section: &mut Handle,
    ) -> Handle;
    fn poppack_reader_load(
        reader: Handle, sections: *const Handle, count: usize, mode: u32, call: *const c_void,
        views: *mut View,
    ) -> Handle;
    fn poppack_reader_free(reader: Handle);
    fn poppack_section_free(section: Handle);
    fn poppack_view_release(view: &mut View);
}

fn text(value: &str) -> Text {
    Text(value.as_ptr(), value.len())
}

/// `error` must be what a function of the library has just returned.
unsafe fn check(error: Handle) -> Result<(), String> {
    if error.is_null() {
        return Ok(());
    }
    let message = CStr::from_ptr(poppack_error_message(error)).to_string_lossy().into_owned();
    poppack_error_free(error);
    Err(message)
}

pub struct Cache(Handle);
pub struct Reader(Handle);

impl Cache {
    pub fn open(directory: &str) -> Result<Cache, String> {
        let directory = CString::new(directory).map_err(|error| error.to_string())?;
        let mut cache = null_mut();
        unsafe {
            let options = CacheOptions {
                struct_size: size_of::<CacheOptions>(),
                directory: directory.as_ptr(),
                ..zeroed()
            };
            check(poppack_cache_open(&options, null(), &mut cache))?;
        }
        Ok(Cache(cache))
    }

    /// Gives the entry for a key in JSON, and whether it was a hit. `compile` must not panic.
    pub fn get_or_compile<F: FnMut() -> Vec<u8>>(
        &self, key: &str, mut compile: F,
    ) -> Result<(Reader, bool), String> {
        extern "C" fn add_code<F: FnMut() -> Vec<u8>>(user: *mut c_void, entry: Handle) -> Handle {
            unsafe {
                let code = (*user.cast::<F>())();
                let descriptor = Descriptor {
                    struct_size: size_of::<Descriptor>(),
                    kind: KIND_EXECUTABLE,
                    name: text("main"),
                    ..zeroed()
                };
                poppack_writer_add(entry, &descriptor, code.as_ptr(), code.len(), null(), null_mut())
            }
        }
        let (mut entry, mut hit) = (null_mut(), 0);
        let user = (&mut compile as *mut F).cast();
        unsafe {
            check(poppack_cache_get(self.0, text(key), add_code::<F>, user, null(), &mut entry, &mut hit))?;
        }
        Ok((Reader(entry), hit != 0))
    }
}

impl Reader {
    pub fn executable(&self) -> Result<View, String> {
        let mut section = null_mut();
        unsafe {
            check(poppack_reader_find(self.0, KIND_EXECUTABLE, text(""), null(), &mut section))?;
            let mut view: View = zeroed();
            let error = poppack_reader_load(self.0, &section, 1, LOAD_MAP, null(), &mut view);
            poppack_section_free(section);
            check(error).map(|()| view)
        }
    }
}

impl std::ops::Deref for View {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        if self.size == 0 {
            return &[];
        }
        unsafe { std::slice::from_raw_parts(self.data, self.size) }
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        unsafe { poppack_cache_free(self.0) }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        unsafe { poppack_reader_free(self.0) }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        unsafe { poppack_view_release(self) }
    }
}
