// A list that only grows, so that readers need no lock and pointers to items stay valid.
#ifndef TARN_ALLOCATOR_BASE_STABLE_LIST_H_
#define TARN_ALLOCATOR_BASE_STABLE_LIST_H_

#include <atomic>
#include <utility>

namespace tarn {

template <typename T>
class StableList {
  struct Node {
    template <typename... Args>
    explicit Node(Args&&... args) : item(std::forward<Args>(args)...) {}
    T item;
    std::atomic<Node*> next{nullptr};
  };

 public:
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    T& operator*() const { return node_->item; }
    void operator++() { node_ = node_->next.load(std::memory_order_acquire); }
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };

  StableList() = default;
  StableList(const StableList&) = delete;
  StableList& operator=(const StableList&) = delete;
  ~StableList() {
    for (Node* node = first_.load(); node != nullptr;) delete std::exchange(node, node->next);
  }

  // Writers exclude each other.
  template <typename... Args>
  T& Append(Args&&... args) {
    Node* const node = new Node(std::forward<Args>(args)...);
    std::exchange(last_link_, &node->next)->store(node, std::memory_order_release);
    return node->item;
  }

  Iterator begin() const { return Iterator(first_.load(std::memory_order_acquire)); }
  Iterator end() const { return Iterator(nullptr); }

 private:
  std::atomic<Node*> first_{nullptr};
  std::atomic<Node*>* last_link_ = &first_;
};

}  // namespace tarn

#endif  // TARN_ALLOCATOR_BASE_STABLE_LIST_H_
