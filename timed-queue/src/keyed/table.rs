//! The state of each key that has any, under a small number and by name.

use std::borrow::Borrow;
use std::ops::{Index, IndexMut};

use hashbrown::HashTable;
use shiftwork_sync_queue::internal::ignore_panic;

use super::{ItemKey, shrunk};
use crate::pages::Pages;

/// Stands for a key for as long as it is in the table.
pub(super) type KeyId = u32;

struct Row<K, V> {
    name: Option<K>,
    hash: u64,
    value: V,
}

pub(super) struct Table<K, V> {
    rows: Pages<Row<K, V>>,
    ids: HashTable<KeyId>,
}

fn hasher<K, V>(rows: &Pages<Row<K, V>>) -> impl Fn(&KeyId) -> u64 {
    |&id| rows.get(id).expect("every id has a row").hash
}

impl<K: Eq, V> Table<K, V> {
    pub(super) fn new() -> Self {
        Self { rows: Pages::default(), ids: HashTable::new() }
    }

    #[inline]
    pub(super) fn find<Q: Eq + ?Sized>(&self, hash: u64, name: Option<&Q>) -> Option<KeyId>
    where
        K: Borrow<Q>,
    {
        let is_it = |row: &Row<K, V>| row.hash == hash && row.name.as_ref().map(K::borrow) == name;
        self.ids.find(hash, |&id| self.rows.get(id).is_some_and(is_it)).copied()
    }

    #[inline]
    pub(super) fn find_or_insert(&mut self, key: ItemKey<K>, value: V) -> KeyId {
        let ItemKey { name, hash, .. } = key;
        self.find(hash, name.as_ref()).unwrap_or_else(|| {
            let id = self.rows.insert(Row { name, hash, value });
            self.ids.insert_unique(hash, id, hasher(&self.rows));
            id
        })
    }

    #[inline]
    pub(super) fn get(&self, id: KeyId) -> Option<&V> {
        self.rows.get(id).map(|row| &row.value)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: KeyId) {
        let Some(row) = self.rows.remove(id) else { return };
        if let Ok(entry) = self.ids.find_entry(row.hash, |&other| other == id) {
            entry.remove();
        }
        if let Some(capacity) = shrunk(self.ids.len(), self.ids.num_buckets()) {
            self.ids.shrink_to(capacity, hasher(&self.rows));
        }
        ignore_panic(|| drop(row));
    }

    pub(super) fn ids(&self) -> Vec<KeyId> {
        self.ids.iter().copied().collect()
    }
}

impl<K, V> Index<KeyId> for Table<K, V> {
    type Output = V;

    #[inline]
    fn index(&self, id: KeyId) -> &V {
        &self.rows.get(id).expect("a key in use is in the table").value
    }
}

impl<K, V> IndexMut<KeyId> for Table<K, V> {
    #[inline]
    fn index_mut(&mut self, id: KeyId) -> &mut V {
        &mut self.rows.get_mut(id).expect("a key in use is in the table").value
    }
}
