use std::{fmt, ops::BitOr};

/// The set of things that a tool may do.
///
/// Every tool may read, and a tool that runs programs can do everything else too. Browsing and
/// writing are independent: neither includes the other. Join them with `|`.
///
/// ```
/// use ctxkit_core::Access;
///
/// assert!(Access::Write.contains(Access::Read));
/// assert!(!Access::Write.contains(Access::Browse));
/// assert!(Access::Execute.contains(Access::Write | Access::Browse));
/// ```
///
/// A constant in a `match` matches exactly that set, so let the last arm handle the others as it
/// handles [`Execute`](Self::Execute).
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Access(u8);

#[expect(non_upper_case_globals, reason = "they are matched like the variants of an enum")]
impl Access {
    /// Reads the workspace or the thread, and does nothing else.
    pub const Read: Self = Self(0b000);
    /// Also reads from the network.
    pub const Browse: Self = Self(0b001);
    /// Also changes files in the workspace.
    pub const Write: Self = Self(0b010);
    /// Runs programs, or does things unknown. It contains every other set.
    pub const Execute: Self = Self(0b111);

    /// Whether this set allows everything that `other` does.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Collects the union of the sets. The union of none is [`Read`](Access::Read).
impl FromIterator<Self> for Access {
    fn from_iter<I: IntoIterator<Item = Self>>(sets: I) -> Self {
        sets.into_iter().fold(Self::Read, BitOr::bitor)
    }
}

impl fmt::Debug for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Read => "Read",
            Self::Browse => "Browse",
            Self::Write => "Write",
            Self::Execute => "Execute",
            _ => "Browse | Write",
        })
    }
}
